//! The order in which flows are served: providers and lanes by turns, within one of those the
//! services by weight, and within a service its categories and campaigns equally.

use bellwire_processors::Turns;
use bellwire_schemas::{Lane, Name};
use foldhash::HashMap;

use crate::runner::Flow;

/// The lowest goes first.
pub type Place = (u64, u64, u64);

#[derive(Default)]
struct Line {
    last_served: u64,
    services: Turns<Name>,
    flows: HashMap<Name, Turns<(Name, Option<u64>)>>,
}

#[derive(Default)]
pub struct Order {
    lines: HashMap<(Name, Lane), Line>,
    served: u64,
}

impl Order {
    pub fn place(&self, flow: &Flow) -> Place {
        let Some(line) = self.lines.get(&(flow.provider.clone(), flow.lane)) else {
            return Place::default();
        };
        let within = line
            .flows
            .get(&flow.service)
            .map(|turns| turns.place(&(flow.category.clone(), flow.campaign)));
        (line.last_served, line.services.place(&flow.service), within.unwrap_or(0))
    }

    pub fn served(&mut self, flow: &Flow, recipients: usize, weight: u16) {
        self.served += 1;
        let line = self.lines.entry((flow.provider.clone(), flow.lane)).or_default();
        line.last_served = self.served;
        line.services.served(&flow.service, (recipients << 16) / usize::from(weight));
        line.flows.retain(|service, _| line.services.is_ahead(service));
        let flows = line.flows.entry(flow.service.clone()).or_default();
        flows.served(&(flow.category.clone(), flow.campaign), recipients);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn services_share_by_weight_however_many_categories_they_use() {
        let flow = |provider: &str, service: &str, category: &str| Flow {
            provider: provider.into(),
            lane: Lane::Bulk,
            service: service.into(),
            category: category.into(),
            campaign: None,
        };
        let flows = [
            (flow("ios", "a", "x"), 1),
            (flow("ios", "a", "y"), 1),
            (flow("ios", "b", "x"), 2),
            (flow("sms", "a", "x"), 1),
        ];
        let (mut order, mut turns) = (Order::default(), [0_i32; 4]);
        for _ in 0..1200 {
            let next = (0..4).min_by_key(|it| order.place(&flows[*it].0)).unwrap();
            order.served(&flows[next].0, 10, flows[next].1);
            turns[next] += 1;
        }
        for (got, fair) in turns.into_iter().zip([100, 100, 400, 600]) {
            assert!((got - fair).abs() <= 1, "{turns:?}");
        }
    }
}
