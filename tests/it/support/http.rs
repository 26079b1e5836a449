//! The HTTP port, without a browser.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::Server;

/// Reads on to the line with the HTTP port's URL.
pub fn http_url(server: &mut Server) -> String {
    let mut lines = std::iter::repeat_with(|| server.line()).take_while(|line| !line.is_empty());
    lines
        .find_map(|line| line.strip_prefix("dashboard on ").map(str::to_owned))
        .unwrap()
}

/// The status of a GET, and the whole response.
pub fn get(url: &str, path: &str, authorization: &str) -> (u16, String) {
    get_as("localhost", url, path, authorization)
}

pub fn get_as(host: &str, url: &str, path: &str, authorization: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    let header = if authorization.is_empty() {
        String::new()
    } else {
        format!("Authorization: {authorization}\r\n")
    };
    write!(
        stream,
        "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{header}\r\n"
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    // It starts with a line such as "HTTP/1.1 200 OK".
    let status = response.split(' ').nth(1).unwrap().parse().unwrap();
    (status, response)
}

/// What a reader sees of some HTML: no tags, no drop-down's choices, and single spaces.
pub fn visible_text(html: &str) -> String {
    let mut words = Vec::new();
    for tag_and_text in html.split('<') {
        if let Some((tag, text)) = tag_and_text.split_once('>')
            && !tag.starts_with("option")
        {
            words.extend(text.split_whitespace());
        }
    }
    words.join(" ")
}
