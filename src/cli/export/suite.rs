//! Tells whoever ships a suite's configs which part of it the device has no configs for.

use anyhow::Result;

use crate::{cli::output, client::Client, model::limits::PAGE_ITEMS, wire::pb};

/// It says nothing unless the export names a suite and a device.
pub async fn warn_of_untuned(client: &Client, export: &pb::ExportLogRequest) -> Result<()> {
    let filter = export.filter.clone().unwrap_or_default();
    if filter.suite.is_empty() || filter.device.is_empty() {
        return Ok(());
    }
    let mut request = pb::GetSuiteRequest {
        name: filter.suite,
        target: filter.target,
        device: filter.device,
        toolchain: filter.toolchain,
        code: filter.code,
        policy: export.policy,
        rank: export.rank,
        at: export.at.clone(),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
    };
    // Only the last page has the totals.
    let totals = loop {
        let page = client.suites().get_suite(request.clone()).await?;
        let page = page.into_inner();
        if page.next_page_token.is_empty() {
            break page.totals.unwrap_or_default();
        }
        request.page_token = page.next_page_token;
    };

    if totals.untuned > 0 {
        let all = output::count(totals.tuned + totals.untuned, "workload");
        output::warning(format_args!(
            "{} has no best config for {} of the suite's {all}; `tunedb suite show` lists them",
            request.device, totals.untuned
        ));
    }
    Ok(())
}
