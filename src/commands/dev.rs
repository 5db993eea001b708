use std::{fs, net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bellwire_sandbox::{Options, Sandbox};
use bellwire_schemas::{Millis, Notification, SendRequest, Status};
use bellwire_topology::Role;
use reqwest::Method;
use serde_json::json;

use crate::{
    client::Client,
    config::{self, Config, DEFAULT_LISTEN},
    output::Output,
    process,
    server::Server,
    watch::{End, Sent, watch},
    words,
};

const PATIENCE: Duration = Duration::from_secs(30);

struct Example {
    title: &'static str,
    json: &'static str,
    opts_out_first: bool,
    /// Only to tell whether the pipeline works. What is printed is read back from it.
    expected: Status,
}

const EXAMPLES: [Example; 4] = [
    Example {
        title: "A login code",
        json: include_str!("../../examples/login_code.json"),
        opts_out_first: false,
        expected: Status::Accepted,
    },
    Example {
        title: "An order update, to someone with two phones",
        json: include_str!("../../examples/order_update.json"),
        opts_out_first: false,
        expected: Status::Accepted,
    },
    Example {
        title: "A promotion, to someone who opted out",
        json: include_str!("../../examples/promotion.json"),
        opts_out_first: true,
        expected: Status::Suppressed,
    },
    Example {
        title: "An order update, to a phone that no longer has the app",
        json: include_str!("../../examples/dead_token.json"),
        opts_out_first: false,
        expected: Status::Failed,
    },
];

/// Run everything with no configuration, against the sandbox, and play the examples
#[derive(clap::Args)]
pub struct Dev {
    /// Exit after the examples
    #[arg(long)]
    once: bool,
    /// Where the API listens [default: 127.0.0.1:8470, or a free port with --once]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
}

impl Dev {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let stop = process::stop_signal()?;
        let folder = tempfile::Builder::new().prefix("bellwire-dev-").tempdir()?;
        let sandbox = Sandbox::start(Options::new(folder.path().join("sandbox")))?;
        let file = folder.path().join("bellwire.toml");
        fs::write(&file, config::starter() + &sandbox.providers_toml().replace("${", "$${"))?;
        let mut config = Config::load(&file)?;
        let default = if self.once { "127.0.0.1:0" } else { DEFAULT_LISTEN };
        config.listen = self.listen.unwrap_or_else(|| default.into());
        let key = config.api.admin_key.clone();

        let server = Server::start(config, &Role::ALL).await?;
        let url = url_of(server.address);
        let control = sandbox.control_url();
        let show = async {
            let intro = "Bellwire is running against its sandbox, so nothing leaves this machine.";
            let facts = json!({ "listening": url, "key": key.expose(), "sandbox": control });
            output.show(&facts, [intro])?;
            let client = Client::new(&url, key.expose())?;
            for example in &EXAMPLES {
                example.play(&client, output).await.context(example.title)?;
            }
            let campaign = super::campaign::example::play(client, folder.path(), PATIENCE, output);
            campaign.await.context("the example campaign")?;
            if self.once {
                return output.say("\nTo send your own, run `bellwire dev` without --once.");
            }
            output.say(&instructions(&url, key.expose(), &control)?)?;
            stop.cancelled().await;
            Ok(())
        };
        let interrupted = || match self.once {
            true => bail!("stopped before the examples settled"),
            false => Ok(()),
        };
        server
            .run_during(async { stop.run_until_cancelled(show).await.unwrap_or_else(interrupted) })
            .await?;
        Ok(ExitCode::SUCCESS)
    }
}

fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    format!("http://{address}")
}

impl Example {
    async fn play(&self, client: &Client, output: &Output) -> Result<()> {
        let SendRequest { service, id, category, to, .. } = serde_json::from_str(self.json)?;
        if self.opts_out_first {
            let opt_out = json!({ "user": to.user, "category": category });
            client.call(client.request(Method::POST, &["suppressions"])?.json(&opt_out)).await?;
        }
        client.call(client.request(Method::POST, &["notifications"])?.body(self.json)).await?;

        let receipts = bellwire_schemas::Person::new(to)?.endpoints.len();
        let sent = Sent { service, id, users: Vec::new(), receipts, since: Millis(0) };
        watch(client, vec![sent], PATIENCE, |_, end| match end {
            End::Settled(found) => self.show(&found, output),
            End::TimedOut(found) => {
                let last = found.as_ref().map_or("no word of it".into(), words::notification);
                bail!("it did not settle in {PATIENCE:?}: {last}")
            }
        })
        .await
    }

    fn show(&self, found: &Notification, output: &Output) -> Result<()> {
        let heading =
            format!("{} ({}/{}, {} lane)", self.title, found.service, found.id, found.lane);
        let receipts = found.receipts.iter().map(|it| format!("  {}", words::receipt(it)));
        output.show(found, [String::new(), heading].into_iter().chain(receipts))?;
        ensure!(found.status == self.expected, "it is {}, not {}", found.status, self.expected);
        Ok(())
    }
}

/// Not indented, so that it can be pasted.
fn instructions(url: &str, key: &str, control: &str) -> Result<String> {
    // After `cargo run`, the program is not on the PATH.
    let program = std::env::current_exe()?.display().to_string();
    let program = shlex::try_quote(&program)?;
    Ok(format!(
        r#"
The console is at {url}/ and takes the key {key}

To send your own, paste this into another terminal:

export BELLWIRE_URL={url} BELLWIRE_KEY={key}
cat > hello.json <<'END'
{{"id": "hello-1", "service": "orders", "category": "order_update",
 "to": {{"user": "u5", "fcm": ["any-device-token"]}},
 "content": {{"title": "Hello", "body": "My first notification."}}}}
END
{program} send hello.json --wait
{program} status orders hello-1

An id sends once, so change it for the next. Any HTTP client will do:

curl $BELLWIRE_URL/v1/notifications -H "Authorization: Bearer $BELLWIRE_KEY" --data-binary @hello.json

To see what the providers were given:

curl {control}/received

Ctrl-C stops Bellwire and deletes its data."#
    ))
}
