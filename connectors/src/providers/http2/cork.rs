//! Gathers a connection's writes.
//!
//! h2 flushes after each body of 256 bytes or more, which costs a TLS record and a system call for
//! every request. The cork ignores those flushes, and is released once h2 has nothing more to write.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::client::TlsStream;

#[derive(Clone)]
pub struct Cork(Arc<Mutex<BufWriter<TlsStream<TcpStream>>>>);

impl Cork {
    pub fn new(stream: TlsStream<TcpStream>) -> Self {
        Self(Arc::new(Mutex::new(BufWriter::with_capacity(32 * 1024, stream))))
    }

    /// Wakes the task if the socket cannot take it all yet. A failure is left for the next read to
    /// find, so that replies which have already arrived are not lost.
    pub fn release(&self, cx: &mut Context<'_>) {
        let _ = Pin::new(&mut *self.0.lock()).poll_flush(cx);
    }
}

impl AsyncRead for Cork {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Cork {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.lock()).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_shutdown(cx)
    }
}
