//! Each function makes one random write on a server and on the model, and gives the revision.

use fastrand::Rng;

use super::{
    choices::{self, one_in},
    plain::{ALIAS, Model, Run, Values},
};
use crate::{
    support::*,
    v1::{self as pb, admin_service_client::AdminServiceClient},
};

fn item(values: &Values, device: &str) -> pb::SubmitItem {
    let costs = match values.run {
        Run::Timed(cost) => vec![cost],
        Run::Untimed | Run::Failed => Vec::new(),
    };
    fields(pb::RecordFields {
        workload: workload(values.key),
        target: values.target.text.into(),
        device: device.into(),
        toolchain: values.toolchain.into(),
        code: values.code.into(),
        timestamp: Some(values.time),
        untimed: values.run == Run::Untimed,
        costs,
        ..trial(values.tile, 0.0)
    })
}

/// Submits new records, and some trials that are stored already, under any label.
pub async fn submit_some(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let mut items = Vec::new();
    let mut expected = Vec::new();
    for _ in 0..random.usize(1..6) {
        let stored = random.choice(&model.records).map(|it| it.values.clone());
        let again = stored.filter(|it| it.run != Run::Untimed && one_in(4, random));
        let values = again.unwrap_or_else(|| choices::values(random));
        let device = choices::device(random);
        items.push(item(&values, device));
        expected.push(model.submit(values, device));
    }
    let reply = server.submit(items).await;
    assert_eq!(outcomes(&reply), expected);
    reply.revision()
}

/// Sends an untimed record again, as a file does that goes back to an earlier config.
pub async fn resend_untimed(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let mut untimed = model.records.clone();
    untimed.retain(|it| it.values.run == Run::Untimed);
    let Some(stored) = random.choice(untimed) else {
        return submit_some(server, model, random).await;
    };
    let reply = server.submit([item(&stored.values, stored.device)]).await;
    assert_eq!(
        outcomes(&reply),
        [model.submit(stored.values, stored.device)]
    );
    reply.revision()
}

/// Retracts, restores or relabels the records of one second.
pub async fn amend_some(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let second = choices::second(random);
    match random.u8(..5) {
        0 | 1 => retract(server, model, second).await,
        2 | 3 => restore(server, model, second).await,
        _ => relabel(server, model, second, choices::named_device(random)).await,
    }
}

fn measured_in(second: f64) -> Option<pb::RecordFilter> {
    Some(pb::RecordFilter {
        since: Some(second),
        until: Some(second + 1.0),
        ..Default::default()
    })
}

async fn retract(server: &Server, model: &mut Model, second: f64) -> u64 {
    let request = pb::RetractRecordsRequest {
        filter: measured_in(second),
        reason: "r".into(),
        dry_run: false,
    };
    let reply = server.records().retract_records(request).await.unwrap();
    let expected = model.amend(second, |stored| stored.visible = false);
    assert_eq!(reply.get_ref().retracted(), expected);
    reply.get_ref().revision()
}

async fn restore(server: &Server, model: &mut Model, second: f64) -> u64 {
    let request = pb::RestoreRecordsRequest {
        filter: measured_in(second),
        dry_run: false,
    };
    let reply = server.records().restore_records(request).await.unwrap();
    let expected = model.amend(second, |stored| stored.visible = true);
    assert_eq!(reply.get_ref().restored(), expected);
    reply.get_ref().revision()
}

async fn relabel(server: &Server, model: &mut Model, second: f64, device: &'static str) -> u64 {
    let request = pb::RelabelRecordsRequest {
        filter: measured_in(second),
        device: device.into(),
        dry_run: false,
    };
    let reply = server.records().relabel_records(request).await.unwrap();
    let expected = model.amend(second, |stored| {
        if stored.visible {
            stored.device = device;
        }
    });
    assert_eq!(reply.get_ref().relabelled(), expected);
    reply.get_ref().revision()
}

/// Lifts the oldest ban, or makes one.
pub async fn ban_or_unban(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let mut records = server.records();
    if !model.bans.is_empty() && random.bool() {
        let (key, tile) = model.bans.remove(0);
        let request = pb::UnbanConfigRequest {
            workload: workload(key),
            config_json: trial(tile, 0.0).config_json,
            ..Default::default()
        };
        return records
            .unban_config(request)
            .await
            .unwrap()
            .get_ref()
            .revision();
    }
    let (key, tile) = choices::key_and_tile(random);
    if !model.bans.contains(&(key, tile)) {
        model.bans.push((key, tile));
    }
    let request = pb::BanConfigRequest {
        workload: workload(key),
        config_json: trial(tile, 0.0).config_json,
        reason: "r".into(),
        ..Default::default()
    };
    records
        .ban_config(request)
        .await
        .unwrap()
        .get_ref()
        .revision()
}

pub async fn alias_or_unalias(server: &Server, model: &mut Model) -> u64 {
    let [device, alias] = ALIAS.map(String::from);
    let mut catalog = server.catalog();
    model.has_alias = !model.has_alias;
    if model.has_alias {
        let request = pb::AliasDevicesRequest { device, alias };
        catalog
            .alias_devices(request)
            .await
            .unwrap()
            .get_ref()
            .revision()
    } else {
        let request = pb::UnaliasDeviceRequest { device: alias };
        catalog
            .unalias_device(request)
            .await
            .unwrap()
            .get_ref()
            .revision()
    }
}

/// Reverts one of the last few revisions. `history` has the model at each revision.
pub async fn revert_one(
    server: &Server,
    model: &mut Model,
    history: &[Model],
    random: &mut Rng,
) -> u64 {
    let revision = random.usize(history.len().saturating_sub(8).max(1)..history.len());
    model.revert(&history[revision - 1], &history[revision]);
    let request = pb::RevertRevisionRequest {
        revision: Some(revision as u64),
        ..Default::default()
    };
    let mut admin = AdminServiceClient::new(server.channel.clone());
    let reply = admin.revert_revision(request).await.unwrap();
    reply.get_ref().revision()
}
