//! The sandbox's ports, and the thread that serves them.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::Arc,
    thread::{self, JoinHandle},
};

use anyhow::Context;
use socket2::SockRef;
use tokio::{runtime, sync::oneshot};

use crate::{
    Provider,
    accounts::Accounts,
    callbacks, control,
    credentials::Tls,
    http2, https,
    listener::{self, MAX_CONNECTIONS},
    smtp,
    state::State,
};

pub(crate) struct Port {
    listener: TcpListener,
    /// Where this machine reaches it.
    pub address: SocketAddr,
}

pub(crate) struct Ports {
    pub push: Port,
    pub control: Port,
    /// One for each of `Accounts::PROVIDERS`.
    pub further: Vec<Port>,
}

/// Stops on drop.
pub(crate) struct Server {
    pub runtime: runtime::Handle,
    /// For callbacks.
    pub client: reqwest::Client,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Port {
    fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address)
            .with_context(|| format!("the sandbox cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        // An HTTP/1.1 client opens a connection for each request in flight, all at once.
        SockRef::from(&listener).listen(MAX_CONNECTIONS.into())?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(Self { listener, address })
    }
}

impl Ports {
    /// The further ports follow `push`. Where one is taken, or `push` is any port, a free one serves.
    pub fn bind(push: SocketAddr, control: SocketAddr) -> anyhow::Result<Self> {
        let at = |port| Port::bind(SocketAddr::new(push.ip(), port));
        let next = |step| push.port().checked_add(step).filter(|_| push.port() != 0).unwrap_or(0);
        let further =
            (1..).zip(Accounts::PROVIDERS).map(|(step, _)| at(next(step)).or_else(|_| at(0)));
        Ok(Self {
            push: Port::bind(push)?,
            control: Port::bind(control)?,
            further: further.collect::<anyhow::Result<_>>()?,
        })
    }

    fn serve(self, tls: &Tls, state: &Arc<State>) -> std::io::Result<()> {
        let control = tokio::net::TcpListener::from_std(self.control.listener)?;
        tokio::spawn(axum::serve(control, control::router(state.clone())).into_future());

        let (h2, shared) = (tls.offering(&["h2"]), state.clone());
        listener::spawn(self.push.listener, move |socket, id| {
            http2::serve(socket, id, h2.clone(), shared.clone())
        })?;
        for (provider, port) in Accounts::PROVIDERS.into_iter().zip(self.further) {
            let state = state.clone();
            if provider == Provider::Smtp {
                let tls = tls.clone();
                listener::spawn(port.listener, move |socket, id| {
                    smtp::serve(socket, id, tls.clone(), state.clone())
                })?;
            } else {
                let tls = tls.offering(https::protocols(provider));
                listener::spawn(port.listener, move |socket, id| {
                    https::serve(socket, id, provider, tls.clone(), state.clone())
                })?;
            }
        }
        Ok(())
    }
}

impl Server {
    pub fn start(ports: Ports, tls: Tls, state: Arc<State>) -> anyhow::Result<Self> {
        let client = callbacks::client()?;
        let courier = client.clone();
        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel();
        // The runtime is made and dropped on its own thread, since dropping one inside a caller's runtime panics.
        let thread = thread::Builder::new().name("sandbox".into()).spawn(move || {
            let serve = async {
                ports.serve(&tls, &state)?;
                for provider in Provider::WITH_CALLBACKS {
                    tokio::spawn(callbacks::deliver(provider, courier.clone(), state.clone()));
                }
                let _ = report.send(Ok(runtime::Handle::current()));
                let _ = stopped.await;
                Ok(())
            };
            // Sockets are looked at often, so that a quiet one soon has its turn among busy ones.
            let runtime =
                runtime::Builder::new_current_thread().event_interval(4).enable_all().build();
            if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve)) {
                let _ = report.send(Err::<_, std::io::Error>(error));
            }
        })?;
        let runtime = started.recv()?.context("cannot start the sandbox")?;
        Ok(Self { runtime, client, thread: Some((stop, thread)) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
