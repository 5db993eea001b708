//! The TLS HTTP/2 port that APNs and FCM share.

mod connection;
mod exchange;
mod frames;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use openssl::{nid::Nid, x509::X509};
use tokio::{net::TcpStream, time::sleep};

use crate::{Provider, credentials::Tls, listener, provider::Session, state::State};

pub(crate) async fn serve(
    socket: TcpStream,
    id: u64,
    tls: Tls,
    state: Arc<State>,
) -> anyhow::Result<()> {
    let hello = listener::read_hello(socket).await?;
    let provider = Provider::by_server_name(hello.client_hello().server_name());
    let desk = state.desk(provider);
    let outages = Provider::ALL.map(|provider| state.desk(provider).outages.load(Relaxed));
    let stream =
        listener::finish_handshake(hello, listener::admit(&state, provider, tls).await?).await?;

    let mut session = Session { id, ..Session::default() };
    if let Some([certificate, ..]) = stream.get_ref().1.peer_certificates() {
        let certificate = X509::from_der(certificate)?;
        let topic = certificate.subject_name().entries_by_nid(Nid::USERID).next();
        session.apns.certificate_topic =
            topic.map(|topic| String::from_utf8_lossy(topic.data().as_slice()).into_owned());
    }
    let settings_delay_ms = desk.player.lock().behaviour.settings_delay_ms;
    if settings_delay_ms > 0 {
        sleep(Duration::from_millis(settings_delay_ms.into())).await;
    }
    connection::serve(stream, provider, session, outages, &state).await
}
