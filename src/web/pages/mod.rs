//! A file for each page of the dashboard.

pub mod coverage;
pub mod fleet;
pub mod jobs;
pub mod misses;
pub mod workers;
pub mod workload;
pub mod workloads;

use maud::{Markup, html};

use super::{
    layout::Page,
    parts,
    request::{NO_DEVICE, Url, Visit},
};
use crate::{
    model::Device,
    service::{Error, Result, Service},
};

pub async fn missing() -> Page {
    Err(Error::NotFound("There is no such page.".into()).into())
}

/// Drop-downs of the stored tuners and devices.
async fn choices(service: &Service, url: &Url) -> Result<Markup> {
    let (tuners, devices) = service.survey.tuners_and_devices().await?;
    Ok(html! {
        (parts::choice(url, "tuner", tuners.iter().map(String::as_str)))
        (parts::choice(url, "device", devices.iter().map(|device| device.as_ref().map_or(NO_DEVICE, Device::name))))
    })
}

fn nothing_stored(visit: &Visit) -> Markup {
    let how = html! {
        p { "No records are stored yet. Import a tuner's log, or a folder of them, and name the hardware:" }
        (parts::command(&visit.command("import tuning.log", &[("device", "my-gpu")])))
    };
    parts::empty(&visit.url, how)
}
