//! The API's methods, and the role that each needs.

use std::{collections::HashMap, sync::LazyLock};

use prost::Message;

use crate::{model::Role, wire::DESCRIPTORS};

/// A method that is not listed needs the highest role, and a test below fails until it is listed.
fn role(service: &str, method: &str) -> Option<Role> {
    Some(match (service, method) {
        (
            "RecordService",
            "GetBest" | "BatchGetBest" | "WatchBest" | "ListRecords" | "FindMeasured" | "ExportLog"
            | "GetFileLayout",
        )
        | (
            "CatalogService",
            "ListWorkloads" | "GetWorkload" | "ListDevices" | "DescribeTensor" | "GetContext"
            | "ListSnapshots" | "GetServerInfo",
        )
        | ("FleetService", "GetWorker" | "ListWorkers" | "ListMisses" | "GetJob" | "ListJobs")
        | ("LearningService", "SuggestConfigs" | "GetProfile" | "StreamDataset") => Role::Read,
        ("RecordService", "SubmitRecords" | "ImportLog" | "RelabelRecords")
        | (
            "FleetService",
            "RegisterWorker"
            | "Heartbeat"
            | "SetWorkerResource"
            | "OfferModule"
            | "CreateJob"
            | "CreateJobsFromMisses"
            | "CancelJob"
            | "RetryJob"
            | "LeaseJob"
            | "FinishJob",
        )
        | ("CatalogService", "AttachTensors" | "CreateSnapshot") => Role::Write,
        ("RecordService", "RetractRecords" | "RestoreRecords") | ("AdminService", _) => Role::Admin,
        _ => return None,
    })
}

pub struct Method {
    pub name: String,
    pub needs: Role,
    pub streams_requests: bool,
    pub streams_replies: bool,
}

/// Each service under its full name, such as `tunedb.v1.RecordService`.
pub fn services() -> impl Iterator<Item = (String, prost_types::ServiceDescriptorProto)> {
    let files = prost_types::FileDescriptorSet::decode(DESCRIPTORS)
        .expect("the build script encoded these")
        .file;
    files.into_iter().flat_map(|file| {
        let package = file.package().to_owned();
        file.service
            .into_iter()
            .map(move |service| (format!("{package}.{}", service.name()), service))
    })
}

static BY_PATH: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let mut methods = HashMap::new();
    for (full_name, service) in services() {
        for method in &service.method {
            let described = Method {
                name: method.name().into(),
                needs: role(service.name(), method.name()).unwrap_or(Role::Admin),
                streams_requests: method.client_streaming(),
                streams_replies: method.server_streaming(),
            };
            methods.insert(format!("/{full_name}/{}", method.name()), described);
        }
    }
    methods
});

static UNKNOWN: LazyLock<Method> = LazyLock::new(|| Method {
    name: "unknown".into(),
    needs: Role::Admin,
    streams_requests: false,
    streams_replies: false,
});

/// `None` for health and reflection, which anyone may call.
pub fn method(path: &str) -> Option<&'static Method> {
    const PUBLIC: [&str; 3] = [
        "/grpc.health.v1.Health/",
        "/grpc.reflection.v1.ServerReflection/",
        "/grpc.reflection.v1alpha.ServerReflection/",
    ];
    BY_PATH
        .get(path)
        .or_else(|| (!PUBLIC.iter().any(|service| path.starts_with(service))).then(|| &*UNKNOWN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_has_been_given_a_role() {
        for (_, service) in services() {
            for method in &service.method {
                let (service, method) = (service.name(), method.name());
                assert!(
                    role(service, method).is_some(),
                    "list {service}.{method} in `role`, in {}",
                    file!()
                );
            }
        }
    }

    #[test]
    fn a_path_that_is_not_listed_needs_the_highest_role() {
        assert_eq!(
            method("/tunedb.v1.RecordService/Later").unwrap().needs,
            Role::Admin
        );
        assert!(method("/grpc.health.v1.Health/Check").is_none());
    }
}
