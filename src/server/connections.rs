//! Bounds the connections of a port, and closes those that never speak or never read.
//!
//! A new connection is always let in, so that idle ones cannot keep a lookup out. At the limit it
//! takes the place of the one that has been idle longest, whose client connects again when it must.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::serve::Listener;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};
use tonic::transport::server::Connected;

use crate::{
    grpc::admission::Peer,
    model::limits::{GREETING_SECONDS, UNREAD_CONNECTION_SECONDS},
};

#[derive(Clone, Copy)]
pub struct Rules {
    pub connections: usize,
    /// How much a client must send before `greeting_timeout`.
    pub greeting_bytes: usize,
    pub greeting_timeout: Duration,
    /// How long the socket may take nothing of what is written to it.
    pub write_timeout: Duration,
}

impl Rules {
    pub fn new(connections: usize, greeting_bytes: usize) -> Self {
        Self {
            connections,
            greeting_bytes,
            greeting_timeout: Duration::from_secs(GREETING_SECONDS as u64),
            write_timeout: Duration::from_secs(UNREAD_CONNECTION_SECONDS as u64),
        }
    }
}

pub struct Connections<L> {
    listener: L,
    rules: Rules,
    /// Some may have closed since.
    peers: Vec<Peer>,
}

impl<L: Listener> Connections<L> {
    pub fn new(listener: L, rules: Rules) -> Self {
        Self {
            listener,
            rules,
            peers: Vec::new(),
        }
    }

    pub async fn accept(&mut self) -> Connection<L::Io> {
        let (socket, _address) = self.listener.accept().await;
        if self.is_full() {
            self.peers.retain(|peer| !peer.is_closed());
        }
        if self.is_full()
            && let Some(least_needed) = self.peers.iter().min_by_key(|peer| peer.need())
        {
            least_needed.close();
        }

        let peer = Peer::default();
        self.peers.push(peer.clone());
        Connection {
            socket,
            peer,
            greeting_bytes_left: self.rules.greeting_bytes,
            greeting_timer: Some(Box::pin(sleep(self.rules.greeting_timeout))),
            write_timeout: self.rules.write_timeout,
            write_timer: None,
        }
    }

    fn is_full(&self) -> bool {
        self.peers.len() >= self.rules.connections
    }
}

/// A socket that fails once it is closed from outside, or a timer runs out.
pub struct Connection<Socket> {
    socket: Socket,
    peer: Peer,
    greeting_bytes_left: usize,
    greeting_timer: Option<Pin<Box<Sleep>>>,
    write_timeout: Duration,
    /// It runs while the socket takes nothing.
    write_timer: Option<Pin<Box<Sleep>>>,
}

impl<Socket: Unpin> Connection<Socket> {
    fn check_open(&self, context: &Context) -> io::Result<()> {
        self.peer.wake_on_close(context.waker());
        if self.peer.is_closed() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(())
    }

    /// Closes for good, since hyper may go on writing after a read has failed.
    fn time_out<T>(&self) -> Poll<io::Result<T>> {
        self.peer.close();
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_writing<T>(
        &mut self,
        context: &mut Context,
        write: impl FnOnce(Pin<&mut Socket>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.check_open(context)?;
        let written = write(Pin::new(&mut self.socket), context);
        if written.is_pending() {
            let start_timer = || Box::pin(sleep(self.write_timeout));
            let timer = self.write_timer.get_or_insert_with(start_timer);
            if timer.as_mut().poll(context).is_ready() {
                return self.time_out();
            }
        }
        written
    }

    /// As `poll_writing`, for a write of bytes. A flush may succeed though nothing has moved.
    fn poll_writing_bytes(
        &mut self,
        context: &mut Context,
        write: impl FnOnce(Pin<&mut Socket>, &mut Context) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let written = self.poll_writing(context, write);
        if written.is_ready() {
            self.write_timer = None;
        }
        written
    }
}

impl<Socket: AsyncRead + Unpin> AsyncRead for Connection<Socket> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.check_open(context)?;
        let filled_before = buffer.filled().len();
        let read = Pin::new(&mut self.socket).poll_read(context, buffer);

        let count = buffer.filled().len() - filled_before;
        self.greeting_bytes_left = self.greeting_bytes_left.saturating_sub(count);
        if self.greeting_bytes_left == 0 {
            self.greeting_timer = None;
        }
        if read.is_pending()
            && let Some(timer) = &mut self.greeting_timer
            && timer.as_mut().poll(context).is_ready()
        {
            return self.time_out();
        }
        read
    }
}

impl<Socket: AsyncWrite + Unpin> AsyncWrite for Connection<Socket> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing_bytes(context, |socket, context| socket.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing_bytes(context, |socket, context| {
            socket.poll_write_vectored(context, slices)
        })
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_writing(context, |socket, context| socket.poll_flush(context))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_writing(context, |socket, context| socket.poll_shutdown(context))
    }
}

/// tonic gives each request a clone of the peer.
impl<Socket> Connected for Connection<Socket> {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl<Socket> Drop for Connection<Socket> {
    fn drop(&mut self) {
        self.peer.close();
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    const BRIEF: Duration = Duration::from_millis(50);

    async fn listen(rules: Rules) -> Connections<TcpListener> {
        Connections::new(TcpListener::bind("127.0.0.1:0").await.unwrap(), rules)
    }

    /// The client's end and the server's.
    async fn connect(port: &mut Connections<TcpListener>) -> (TcpStream, Connection<TcpStream>) {
        let address = port.listener.local_addr().unwrap();
        let client = TcpStream::connect(address).await.unwrap();
        (client, port.accept().await)
    }

    #[tokio::test]
    async fn only_a_client_that_has_greeted_may_be_silent() {
        let mut rules = Rules::new(10, 2);
        rules.greeting_timeout = BRIEF;
        let mut port = listen(rules).await;

        let (mut client, mut served) = connect(&mut port).await;
        client.write_all(b"h").await.unwrap();
        let error = served.read_u16().await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);

        let (mut client, mut served) = connect(&mut port).await;
        client.write_all(b"hi").await.unwrap();
        served.read_u16().await.unwrap();
        let waited = tokio::time::timeout(3 * BRIEF, served.read_u8()).await;
        assert!(waited.is_err(), "{waited:?}");
    }

    #[tokio::test]
    async fn a_client_that_reads_nothing_is_cut_off() {
        let mut rules = Rules::new(10, 0);
        rules.write_timeout = BRIEF;
        let (_client, mut served) = connect(&mut listen(rules).await).await;

        let endless = tokio::io::copy(&mut tokio::io::repeat(0), &mut served).await;

        assert_eq!(endless.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[tokio::test]
    async fn at_the_limit_the_connection_that_was_idle_longest_is_closed() {
        let mut port = listen(Rules::new(2, 0)).await;
        let (_client, mut oldest) = connect(&mut port).await;
        drop(connect(&mut port).await);
        let (_client, second) = connect(&mut port).await;
        assert!(!oldest.peer.is_closed(), "one that has gone takes no place");

        let (read, _newest) = tokio::join!(oldest.read_u8(), connect(&mut port));

        assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionAborted);
        assert!(!second.peer.is_closed());
    }
}
