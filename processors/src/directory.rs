//! Which provider serves an address.

use bellwire_schemas::{Channel, Endpoint, Name, Person, Reason};

use crate::Plan;

#[derive(Clone, Debug, PartialEq)]
struct Account {
    name: Name,
    channel: Channel,
    app: Option<Name>,
    standby: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directory(Vec<Account>);

impl Directory {
    /// Fails with the provider that already has this place.
    pub fn add(
        &mut self,
        name: Name,
        channel: Channel,
        app: Option<Name>,
        standby: bool,
    ) -> Result<(), Name> {
        if let Some(taken) = self.find(channel, app.as_deref(), standby) {
            return Err(taken.clone());
        }
        self.0.push(Account { name, channel, app, standby });
        Ok(())
    }

    fn find(&self, channel: Channel, app: Option<&str>, standby: bool) -> Option<&Name> {
        let same =
            |it: &&Account| (it.channel, it.app.as_deref(), it.standby) == (channel, app, standby);
        self.0.iter().find(same).map(|account| &account.name)
    }

    pub fn serves(&self, channel: Channel) -> bool {
        self.0.iter().any(|it| it.channel == channel && !it.standby)
    }

    pub fn channel(&self, provider: &str) -> Option<Channel> {
        self.0.iter().find(|account| account.name == provider).map(|account| account.channel)
    }

    /// A provider's standby, or a standby's main provider.
    pub fn partner(&self, name: &str) -> Option<&Name> {
        let account = self.0.iter().find(|account| account.name == name)?;
        self.find(account.channel, account.app.as_deref(), !account.standby)
    }

    /// The app's own provider; failing that, the channel's that names no app. A channel's only
    /// provider also takes addresses that name none.
    pub fn provider(&self, endpoint: &Endpoint, sending_app: Option<&str>) -> Option<&Name> {
        let (channel, own_app) = (endpoint.address.channel, endpoint.app.as_deref());
        if channel.is_push()
            && own_app.zip(sending_app).is_some_and(|(own, sending)| own != sending)
        {
            return None;
        }
        let app = sending_app.or(own_app);
        self.find(channel, app, false).or_else(|| self.find(channel, None, false)).or_else(|| {
            let mut mains = self.0.iter().filter(|it| it.channel == channel && !it.standby);
            mains.next().filter(|_| app.is_none() && mains.next().is_none()).map(|it| &it.name)
        })
    }

    /// Why the plan could never reach the person, whatever is suppressed.
    pub fn unreachable(&self, plan: &Plan, person: &Person) -> Option<Reason> {
        let covered =
            |it: &&Endpoint| plan.channels.iter().any(|choice| choice.covers(it.address.channel));
        let mut usable = person.endpoints.iter().filter(covered).peekable();
        if usable.peek().is_none() {
            return Some(Reason::NoAddress);
        }
        let served = usable.any(|it| self.provider(it, plan.app.as_deref()).is_some());
        (!served).then_some(Reason::NoProvider)
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::address::Address;

    use super::*;

    #[test]
    fn the_app_chooses_among_a_channels_providers() {
        let mut directory = Directory::default();
        let accounts = [
            ("rider", Channel::Apns, Some("rider"), false),
            ("driver", Channel::Apns, Some("driver"), false),
            ("android", Channel::Fcm, Some("rider"), false),
            ("texts", Channel::Sms, None, false),
            ("spare", Channel::Sms, None, true),
        ];
        for (name, channel, app, standby) in accounts {
            directory.add(name.into(), channel, app.map(Name::from), standby).unwrap();
        }
        let cases = [
            (Channel::Apns, Some("driver"), None, Some("driver")),
            (Channel::Apns, None, Some("rider"), Some("rider")),
            (Channel::Apns, Some("driver"), Some("rider"), None),
            (Channel::Apns, None, None, None),
            (Channel::Fcm, None, None, Some("android")),
            (Channel::Fcm, Some("driver"), None, None),
            (Channel::Sms, Some("driver"), Some("rider"), Some("texts")),
        ];
        for (channel, app, sending, expected) in cases {
            let address = Address { channel, text: String::new() };
            let endpoint = Endpoint { address, app: app.map(Name::from), registered_at: None };
            assert_eq!(directory.provider(&endpoint, sending).map(Name::as_str), expected);
        }
        assert_eq!(directory.partner("texts").unwrap(), "spare");
        assert_eq!(directory.add("again".into(), Channel::Sms, None, false).unwrap_err(), "texts");
    }
}
