//! The API's methods, and the role that each needs. Whatever is not listed needs the highest role.

use std::{collections::HashMap, sync::LazyLock};

use prost::Message;
use prost_types::{FileDescriptorSet, ServiceDescriptorProto};

use crate::{model::Role, wire::DESCRIPTORS};

/// The paths of health and reflection, which anyone may call.
const PUBLIC_SERVICES: [&str; 3] = [
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];

static BY_PATH: LazyLock<HashMap<String, Method>> = LazyLock::new(methods_by_path);

pub struct Method {
    pub name: String,
    pub needs: Role,
    pub streams_requests: bool,
    pub streams_replies: bool,
}

/// The method that a request's path names. `None` for those that anyone may call.
pub fn method(path: &str) -> Option<&'static Method> {
    static UNKNOWN: LazyLock<Method> = LazyLock::new(|| Method {
        name: "unknown".into(),
        needs: Role::Admin,
        streams_requests: false,
        streams_replies: false,
    });

    if let Some(method) = BY_PATH.get(path) {
        return Some(method);
    }
    let is_public = PUBLIC_SERVICES.iter().any(|start| path.starts_with(start));
    if is_public { None } else { Some(&UNKNOWN) }
}

/// Each method of the API, after its path.
pub fn all() -> impl Iterator<Item = (&'static str, &'static Method)> {
    BY_PATH.iter().map(|(path, method)| (path.as_str(), method))
}

/// The full name of each service, such as `tunedb.v1.RecordService`.
pub fn service_names() -> impl Iterator<Item = String> {
    services().into_iter().map(|(full_name, _)| full_name)
}

/// `None` if the method is not listed, which fails a test below.
fn role(service: &str, method: &str) -> Option<Role> {
    match service {
        "RecordService" => match method {
            "GetBest" | "BatchGetBest" | "WatchBest" | "ListBans" => Some(Role::Read),
            "ListRecords" | "FindMeasured" | "ExportLog" | "GetFileLayout" => Some(Role::Read),
            "SubmitRecords" | "ImportLog" | "RelabelRecords" => Some(Role::Write),
            "RetractRecords" | "RestoreRecords" => Some(Role::Admin),
            "BanConfig" | "UnbanConfig" => Some(Role::Admin),
            _ => None,
        },
        "CatalogService" => match method {
            "ListWorkloads" | "GetWorkload" | "ListDevices" | "ListSnapshots" => Some(Role::Read),
            "DescribeTensor" | "GetContext" | "GetServerInfo" => Some(Role::Read),
            "ListSources" | "ListToolchains" | "CompareWinners" => Some(Role::Read),
            "AttachTensors" | "CreateSnapshot" => Some(Role::Write),
            "DeleteSnapshot" => Some(Role::Admin),
            "AliasDevices" | "UnaliasDevice" => Some(Role::Write),
            _ => None,
        },
        "FleetService" => match method {
            "GetWorker" | "ListWorkers" | "ListMisses" | "GetJob" | "ListJobs" => Some(Role::Read),
            "ExportMisses" => Some(Role::Read),
            "RegisterWorker" | "Heartbeat" | "SetWorkerResource" => Some(Role::Write),
            "OfferModule" | "CreateJob" | "CreateJobsFromMisses" => Some(Role::Write),
            "CreateConfirmJobs" => Some(Role::Write),
            "CancelJob" | "RetryJob" | "LeaseJob" | "FinishJob" => Some(Role::Write),
            "StopWorker" | "ResumeWorker" | "RemoveWorker" | "RemoveMisses" => Some(Role::Write),
            _ => None,
        },
        "SuiteService" => match method {
            "GetSuite" | "ListSuites" => Some(Role::Read),
            "CreateSuite" | "DeleteSuite" | "CreateJobsFromSuite" => Some(Role::Write),
            _ => None,
        },
        "LearningService" => match method {
            "SuggestConfigs" | "GetProfile" | "StreamDataset" | "ListLeaders" => Some(Role::Read),
            _ => None,
        },
        "AdminService" => Some(Role::Admin),
        _ => None,
    }
}

fn methods_by_path() -> HashMap<String, Method> {
    let mut methods = HashMap::new();
    for (full_name, service) in services() {
        for descriptor in &service.method {
            let method = Method {
                name: descriptor.name().into(),
                needs: role(service.name(), descriptor.name()).unwrap_or(Role::Admin),
                streams_requests: descriptor.client_streaming(),
                streams_replies: descriptor.server_streaming(),
            };
            methods.insert(format!("/{full_name}/{}", method.name), method);
        }
    }
    methods
}

/// Each service of the API with its full name.
fn services() -> Vec<(String, ServiceDescriptorProto)> {
    let descriptors =
        FileDescriptorSet::decode(DESCRIPTORS).expect("the build script encoded these");
    let mut services = Vec::new();
    for file in descriptors.file {
        let package = file.package().to_owned();
        for service in file.service {
            services.push((format!("{package}.{}", service.name()), service));
        }
    }
    services
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_has_been_given_a_role() {
        for (full_name, service) in services() {
            for method in &service.method {
                assert!(
                    role(service.name(), method.name()).is_some(),
                    "list {full_name}.{} in `role`, in {}",
                    method.name(),
                    file!()
                );
            }
        }
    }

    #[test]
    fn a_path_that_is_not_listed_needs_the_highest_role() {
        let unlisted = method("/tunedb.v1.RecordService/Later").unwrap();
        assert_eq!(unlisted.needs, Role::Admin);
        assert!(method("/grpc.health.v1.Health/Check").is_none());
    }
}
