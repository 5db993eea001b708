//! A loopback TCP proxy that can be cut, to take a shared service away from one test.

use std::net::SocketAddr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};

use crate::RUNTIME;

pub struct Proxy {
    pub address: SocketAddr,
    is_cut: watch::Sender<bool>,
    door: JoinHandle<()>,
}

impl Proxy {
    /// `target` is `host:port`.
    pub fn to(target: &str) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, target) = (listener.local_addr().unwrap(), target.to_owned());
        let (is_cut, watcher) = watch::channel(false);
        let door = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mut watcher, relay) = (watcher.clone(), relay(client, target.clone()));
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = watcher.wait_for(|is_cut| *is_cut) => {}
                        _ = relay => {}
                    }
                });
            }
        });
        Self { address, is_cut, door }
    }

    /// Stands before the server of a URL, and gives the URL to use instead.
    pub fn before(url: &str) -> (Self, String) {
        let mut url = reqwest::Url::parse(url).unwrap();
        let proxy = Self::to(&url.socket_addrs(|| None).unwrap()[0].to_string());
        url.set_ip_host(proxy.address.ip()).unwrap();
        url.set_port(Some(proxy.address.port())).unwrap();
        (proxy, url.into())
    }

    /// Closes the open connections, and new ones as they come.
    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    pub fn mend(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn relay(mut client: TcpStream, target: String) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.door.abort();
    }
}
