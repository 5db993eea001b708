//! Sends the two frames that the `h2` crate cannot: a change of stream limit, and a GOAWAY that names any stream.
//!
//! It sits between `h2` and TLS. `h2` flushes only between frames, so what it has written since its last flush
//! can be edited as whole frames.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, BufMut, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const BYTES_IN_A_TURN: usize = 48 << 10;
const HEADER_BYTES: usize = 9;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];
const INITIAL_WINDOW_SIZE: [u8; 2] = [0, 4];

/// HTTP/2's default. `h2` is asked to announce it, which changes nothing, so that it writes a setting that can be
/// overwritten with the stream limit and expects the acknowledgement that follows.
pub(super) const PLACEHOLDER_WINDOW: u32 = 65_535;

#[derive(Default)]
pub(super) struct Edits {
    /// Replaces the next placeholder.
    pub max_streams: Option<u32>,
    /// The last stream id and the debug data of a GOAWAY to send.
    pub go_away: Option<(u32, &'static [u8])>,
    /// Bytes since the other connections last had a turn.
    pub read: usize,
}

impl Edits {
    /// A provider serves its connections side by side, so a full one must not hold up the rest.
    pub fn has_had_its_turn(&self) -> bool {
        self.read >= BYTES_IN_A_TURN
    }
}

pub(super) struct FrameEditor<Io> {
    io: Io,
    edits: Arc<Mutex<Edits>>,
    unedited: Vec<u8>,
    outgoing: BytesMut,
}

impl<Io: AsyncWrite + Unpin> FrameEditor<Io> {
    pub fn new(io: Io, edits: Arc<Mutex<Edits>>) -> Self {
        Self { io, edits, unedited: Vec::new(), outgoing: BytesMut::new() }
    }

    fn edit(&mut self) {
        let mut edits = self.edits.lock();
        if let Some((last_stream, debug_data)) = edits.go_away.take() {
            self.outgoing.put_uint(8 + debug_data.len() as u64, 3);
            self.outgoing.put_slice(&[GOAWAY, 0, 0, 0, 0, 0]);
            self.outgoing.put_u32(last_stream);
            self.outgoing.put_u32(h2::Reason::NO_ERROR.into());
            self.outgoing.put_slice(debug_data);
        }
        if let Some(max_streams) = edits.max_streams
            && let Some(mut setting) = find_placeholder(&mut self.unedited)
        {
            setting.put_slice(&MAX_CONCURRENT_STREAMS);
            setting.put_u32(max_streams);
            edits.max_streams = None;
        }
        self.outgoing.put_slice(&self.unedited);
        self.unedited.clear();
    }

    fn poll_drain(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.outgoing.is_empty() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.outgoing))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.outgoing.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

fn find_placeholder(mut frames: &mut [u8]) -> Option<&mut [u8]> {
    loop {
        let (header, rest) = frames.split_at_mut_checked(HEADER_BYTES)?;
        let (payload, rest) = rest.split_at_mut_checked((&header[..]).get_uint(3) as usize)?;
        if header[3] == SETTINGS && !payload.is_empty() {
            return payload
                .chunks_exact_mut(6)
                .find(|setting| setting.starts_with(&INITIAL_WINDOW_SIZE));
        }
        frames = rest;
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for FrameEditor<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.edits.lock().has_had_its_turn() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.io).poll_read(cx, buffer);
        self.edits.lock().read += buffer.filled().len() - before;
        read
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for FrameEditor<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_drain(cx))?;
        self.unedited.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.edit();
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(cx))?;
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
