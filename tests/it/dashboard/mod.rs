//! What the dashboard's pages say, on both engines.
//!
//! `python/tests/browser` uses the same pages in a real browser.

mod attention;
mod fleet;
mod guards;
mod lists;
mod questions;
mod workload;

use tonic::transport::Channel;

use crate::{
    support::*,
    v1::{self as pb, RecordFields, fleet_service_client::FleetServiceClient},
};

/// A server with its database, and the URL of its dashboard.
struct Site {
    db: Db,
    server: Server,
    url: String,
}

impl Site {
    async fn start(db: Db, flags: &[&str]) -> Self {
        let mut server = db.serve(flags).await;
        Self {
            url: http_url(&mut server),
            db,
            server,
        }
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let (status, page) = get(&self.url, path, "");
        assert_eq!(status, 200, "{path}: {page}");
        page
    }

    /// A page without its tags and drop-downs, and with single spaces.
    #[track_caller]
    fn text(&self, path: &str) -> String {
        visible_text(&self.page(path))
    }

    #[track_caller]
    fn shows(&self, path: &str, wanted: &[&str], unwanted: &[&str]) {
        let text = self.text(path);
        for words in wanted {
            assert!(text.contains(words), "{path} lacks {words:?}: {text}");
        }
        for words in unwanted {
            assert!(!text.contains(words), "{path} has {words:?}: {text}");
        }
    }

    /// The text of each page of a list.
    fn pages(&self, path: &str) -> Vec<String> {
        std::iter::successors(Some(path.to_owned()), |path| self.next_page(path))
            .map(|path| self.text(&path))
            .collect()
    }

    fn next_page(&self, path: &str) -> Option<String> {
        self.find_link(path, "Next page")
    }

    /// Where the first link with these words leads.
    #[track_caller]
    fn link(&self, path: &str, words: &str) -> String {
        let found = self.find_link(path, words);
        found.unwrap_or_else(|| panic!("{path} has no link {words:?}: {}", self.text(path)))
    }

    fn find_link(&self, path: &str, words: &str) -> Option<String> {
        let page = self.page(path);
        let (_, main) = page.split_once("<main>")?;
        let mut links = main
            .split("<a ")
            .skip(1)
            .filter_map(|rest| rest.split("</a>").next());
        let link = links.find(|link| visible_text(link).contains(words))?;
        let (_, from_address) = link.split_once(r#"href=""#)?;
        let address = from_address.split(['"', '#']).next()?;
        Some(address.replace("&amp;", "&"))
    }

    /// The text of one column of a list, over all its pages.
    fn column(&self, path: &str, position: usize) -> Vec<String> {
        let mut cells = Vec::new();
        for path in std::iter::successors(Some(path.to_owned()), |path| self.next_page(path)) {
            let page = self.page(&path);
            let (_, body) = page.split_once("<tbody>").unwrap();
            let (body, _) = body.split_once("</tbody>").unwrap();
            for row in body.split("<tr").skip(1) {
                cells.push(visible_text(row.split("<td").nth(position + 1).unwrap()));
            }
        }
        cells
    }

    /// Runs the command on the page that starts with these words, as a shell would split it.
    #[track_caller]
    fn run_offered(&self, path: &str, start: &str, replacements: &[(&str, &str)]) -> Ran {
        let page = self.page(path);
        let at = page.find(&format!(">tunedb {start}"));
        let from_command = &page[at.unwrap_or_else(|| panic!("no {start} in {page}")) + 1..];
        let mut line = from_command.split('<').next().unwrap().to_owned();
        for (placeholder, value) in replacements {
            line = line.replace(placeholder, value);
        }
        let words = shlex::split(&line).unwrap();
        // The flag goes first, since the command may end in `--` and its arguments.
        let mut arguments = vec!["--json"];
        arguments.extend(words.iter().skip(1).map(String::as_str));
        self.db.run(&arguments)
    }

    async fn submit_from(&self, source: &str, items: impl IntoIterator<Item = pb::SubmitItem>) {
        let request = pb::SubmitRecordsRequest {
            source: source.into(),
            ..batch(items)
        };
        self.server.records().submit_records(request).await.unwrap();
    }

    fn fleet(&self) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.server.channel.clone())
    }

    /// Registers a worker for the device, and has it take a job.
    async fn lease(&self, worker: &str, device: &str) -> pb::LeaseJobResponse {
        let registration = pb::RegisterWorkerRequest {
            name: worker.into(),
            device: device.into(),
            ..Default::default()
        };
        self.fleet().register_worker(registration).await.unwrap();
        let request = pb::LeaseJobRequest {
            worker: worker.into(),
            ..Default::default()
        };
        self.fleet().lease_job(request).await.unwrap().into_inner()
    }

    fn workload_id(&self, name: &str) -> String {
        let workload = self.db.json(&["workloads", name]).one();
        workload["id"].as_str().unwrap().to_owned()
    }

    fn gemm_path(&self) -> String {
        format!("/workloads/{}", self.workload_id("gemm"))
    }

    #[track_caller]
    fn retract(&self, flag: &str, value: &str) {
        let command = ["retract", flag, value, "--reason", "broken"];
        self.db.run(&command).exits(0);
    }

    /// Runs a command against the server, and not on its database.
    #[track_caller]
    fn run_remotely(&self, command: &[&str]) -> Ran {
        let command = [command, &["--server", &self.server.address]].concat();
        self.db.run(&command).exits(0)
    }
}

/// A trial on a device. With a cost of 0 it has failed.
fn on(device: &str, key: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(RecordFields {
        device: device.into(),
        workload: workload(key),
        ..trial(tile, cost)
    })
}

/// A trial on the device `a` under a toolchain, measured on some day of 1970.
fn under(toolchain: &str, day: u32, key: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(RecordFields {
        device: "a".into(),
        toolchain: toolchain.into(),
        workload: workload(key),
        timestamp: Some(f64::from(day) * 86_400.0),
        ..trial(tile, cost)
    })
}
