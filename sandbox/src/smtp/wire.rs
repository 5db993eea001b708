//! SMTP's lines. Replies are held until the client waits for them, so pipelined commands share one write.

use std::{io::Write, time::Duration};

use anyhow::ensure;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::timeout,
};

/// Far above the 1,000 that a message's line may have, so that a longer one is refused and not cut off.
const MAX_LINE_BYTES: u64 = 1 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);

pub(super) struct Wire<Io> {
    io: BufReader<Io>,
    unsent: Vec<u8>,
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Wire<Io> {
    pub fn new(io: Io) -> Self {
        Self { io: BufReader::new(io), unsent: Vec::new() }
    }

    /// Discards what was sent ahead, as STARTTLS requires.
    pub fn into_inner(self) -> Io {
        self.io.into_inner()
    }

    /// Each line of `text` becomes a line of the reply.
    pub fn reply(&mut self, code: u16, text: &str) {
        let mut lines = text.trim_end().split('\n').peekable();
        while let Some(line) = lines.next() {
            let separator = if lines.peek().is_some() { '-' } else { ' ' };
            write!(self.unsent, "{code}{separator}{}\r\n", line.trim_end())
                .expect("a Vec takes any write");
        }
    }

    pub async fn flush(&mut self) -> std::io::Result<()> {
        self.io.write_all(&self.unsent).await?;
        self.unsent.clear();
        self.io.flush().await
    }

    /// Appends one line, with its ending.
    pub async fn read_line(&mut self, buffer: &mut Vec<u8>) -> anyhow::Result<()> {
        if let Some(end) = memchr::memchr(b'\n', self.io.buffer()) {
            buffer.extend_from_slice(&self.io.buffer()[..=end]);
            self.io.consume(end + 1);
            return Ok(());
        }
        let exchange = async {
            self.flush().await?;
            (&mut self.io).take(MAX_LINE_BYTES).read_until(b'\n', buffer).await
        };
        let read = timeout(IDLE_TIMEOUT, exchange).await??;
        ensure!(read > 0 && buffer.ends_with(b"\n"), "the client left, or sent an endless line");
        Ok(())
    }

    pub async fn read_command(&mut self) -> anyhow::Result<String> {
        let mut line = Vec::new();
        self.read_line(&mut line).await?;
        Ok(String::from_utf8(line)?)
    }
}
