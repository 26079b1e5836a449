//! A proxy to PostgreSQL that can fall silent without closing anything, as when a host loses power.

use std::future;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

pub struct Cable {
    /// The database's URL, with the proxy's address in place of its own.
    pub url: String,
    is_cut: watch::Sender<bool>,
}

impl Cable {
    pub async fn to(url: &str) -> Self {
        // The URL ends in `@ADDRESS/DATABASE`.
        let database_address = url.split(['@', '/']).nth_back(1).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy_address = listener.local_addr().unwrap().to_string();
        let url = url.replace(&database_address, &proxy_address);

        let (is_cut, sees_cut) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let database = TcpStream::connect(&database_address).await.unwrap();
                tokio::spawn(forward(client, database, sees_cut.clone()));
            }
        });
        Self { url, is_cut }
    }

    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// New connections work again. The old ones stay silent.
    pub fn replace(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn forward(
    mut client: TcpStream,
    mut database: TcpStream,
    mut is_cut: watch::Receiver<bool>,
) {
    client.set_nodelay(true).unwrap();
    database.set_nodelay(true).unwrap();
    tokio::select! {
        biased;
        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
        _ = copy_bidirectional(&mut client, &mut database) => return,
    }
    // Returning would close both sockets, and each end would notice at once.
    future::pending().await
}
