//! The pages of lists.

use super::{
    contents::{EARLIER, SUITE, message, of_device, of_source, of_workload},
    exceptions::*,
    operation::{Operations, operation},
};

/// Asks for the first page of a list and for the second.
macro_rules! two_pages {
    ($client:expr, $call:ident, $request:ident { $($fields:tt)* }) => {{
        let mut request = message!($request { page_size: 2, $($fields)* });
        let first = $client.$call(request.clone()).await.unwrap().into_inner();
        assert_ne!(first.next_page_token, "");
        request.page_token = first.next_page_token;
        $client.$call(request).await.unwrap();
    }};
}
pub(super) use two_pages;

pub async fn record(all: &mut Operations) {
    record_records(all).await;
    record_catalog(all).await;
}

async fn record_records(all: &mut Operations) {
    let everything = operation("listing all records").pages(&["records"]);
    let in_workload = operation("listing a workload's records").seeks(&["records(series)"]);
    let on_device = operation("listing a device's records").pages(&["records"]);
    let in_source = operation("listing a source's records").pages(&["records"]);
    let pinned = operation("listing records at an earlier revision").pages(&["records"]);
    for (operation, filter, at) in [
        (everything, None, ""),
        (in_workload, of_workload(100), ""),
        (
            on_device.except(&[SERIES_OF_FILTER]),
            of_device("box-a"),
            "",
        ),
        (
            in_source.except(&[SOURCES_OF_FILTER]),
            of_source("box-a-7"),
            "",
        ),
        (pinned, None, EARLIER),
    ] {
        all.record(operation, async |api| {
            let mut records = api.client.records();
            two_pages!(
                records,
                list_records,
                ListRecordsRequest {
                    filter,
                    at: at.into()
                }
            );
        })
        .await;
    }

    let top = operation("listing a workload's best records").seeks(&["records(series)"]);
    all.record(top, async |api| {
        let (mut records, filter) = (api.client.records(), of_workload(1));
        two_pages!(records, list_records, ListRecordsRequest { filter, top: 5 });
    })
    .await;

    let leaders = operation("listing leaders")
        .pages(&["workloads", "records"])
        .except(&[FEW_ROWS]);
    all.record(leaders, async |api| {
        two_pages!(api.client.learning(), list_leaders, ListLeadersRequest {});
    })
    .await;

    let log = operation("listing revisions").pages(&["revisions"]);
    all.record(log, async |api| {
        let mut admin = api.client.admin();
        two_pages!(admin, list_revisions, ListRevisionsRequest {});
        two_pages!(
            admin,
            list_revisions,
            ListRevisionsRequest {
                action: "relabel".into()
            }
        );
    })
    .await;
}

async fn record_catalog(all: &mut Operations) {
    let workloads = operation("listing workloads")
        .pages(&["workloads", "records"])
        .except(&[SERIES_OF_EARLIER_PAGE]);
    all.record(workloads.seeks(&["series(workload)"]), async |api| {
        let mut catalog = api.client.catalog();
        two_pages!(
            catalog,
            list_workloads,
            ListWorkloadsRequest { include_best: true }
        );
        two_pages!(
            catalog,
            list_workloads,
            ListWorkloadsRequest {
                device: "box-b".into()
            }
        );
    })
    .await;

    let devices = operation("listing devices").except(&[TOTALS_OF_SERIES]);
    all.record(devices, async |api| {
        two_pages!(api.client.catalog(), list_devices, ListDevicesRequest {});
    })
    .await;

    let toolchains = operation("listing toolchains").except(&[TOTALS_OF_SERIES]);
    all.record(toolchains, async |api| {
        let request = message!(ListToolchainsRequest {});
        api.client.catalog().list_toolchains(request).await.unwrap();
    })
    .await;

    let sources = operation("listing sources")
        .pages(&["sources", "records"])
        .except(&[TOTALS_OF_SOURCES, EVERY_GAP, FEW_ROWS]);
    all.record(sources, async |api| {
        two_pages!(api.client.catalog(), list_sources, ListSourcesRequest {});
    })
    .await;

    let suite = operation("answering a suite").pages(&["suite_entries"]);
    all.record(
        suite.seeks(&["suite_entries(suite, position)"]),
        async |api| {
            let (name, device) = (SUITE.into(), "box-a".into());
            two_pages!(
                api.client.suites(),
                get_suite,
                GetSuiteRequest { name, device }
            );
        },
    )
    .await;
}
