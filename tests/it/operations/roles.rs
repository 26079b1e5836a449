//! Each method lets in the roles that it should, and no others.

use std::collections::BTreeSet;

use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::Code;

use super::{error_code, make_token};
use crate::support::Db;

/// Each role may do all that those before it may.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Role {
    Read,
    Write,
    Admin,
}

/// The lowest role that may call each method.
///
/// It is kept apart from the server's own table, so that a role has to be changed in two places.
const LOWEST_ROLES: &[(&str, Role)] = &[
    ("RecordService/GetBest", Role::Read),
    ("RecordService/BatchGetBest", Role::Read),
    ("RecordService/WatchBest", Role::Read),
    ("RecordService/ListRecords", Role::Read),
    ("RecordService/FindMeasured", Role::Read),
    ("RecordService/ExportLog", Role::Read),
    ("RecordService/GetFileLayout", Role::Read),
    ("RecordService/SubmitRecords", Role::Write),
    ("RecordService/ImportLog", Role::Write),
    ("RecordService/RelabelRecords", Role::Write),
    ("RecordService/RetractRecords", Role::Admin),
    ("RecordService/RestoreRecords", Role::Admin),
    ("RecordService/BanConfig", Role::Admin),
    ("RecordService/UnbanConfig", Role::Admin),
    ("RecordService/ListBans", Role::Read),
    ("CatalogService/ListWorkloads", Role::Read),
    ("CatalogService/GetWorkload", Role::Read),
    ("CatalogService/ListDevices", Role::Read),
    ("CatalogService/ListSources", Role::Read),
    ("CatalogService/ListToolchains", Role::Read),
    ("CatalogService/CompareWinners", Role::Read),
    ("CatalogService/DescribeTensor", Role::Read),
    ("CatalogService/GetContext", Role::Read),
    ("CatalogService/ListSnapshots", Role::Read),
    ("CatalogService/GetServerInfo", Role::Read),
    ("CatalogService/AttachTensors", Role::Write),
    ("CatalogService/CreateSnapshot", Role::Write),
    ("CatalogService/DeleteSnapshot", Role::Admin),
    ("CatalogService/AliasDevices", Role::Write),
    ("CatalogService/UnaliasDevice", Role::Write),
    ("FleetService/GetWorker", Role::Read),
    ("FleetService/ListWorkers", Role::Read),
    ("FleetService/ListMisses", Role::Read),
    ("FleetService/ExportMisses", Role::Read),
    ("FleetService/GetJob", Role::Read),
    ("FleetService/ListJobs", Role::Read),
    ("FleetService/RegisterWorker", Role::Write),
    ("FleetService/Heartbeat", Role::Write),
    ("FleetService/SetWorkerResource", Role::Write),
    ("FleetService/OfferModule", Role::Write),
    ("FleetService/CreateJob", Role::Write),
    ("FleetService/CreateJobsFromMisses", Role::Write),
    ("FleetService/CreateConfirmJobs", Role::Write),
    ("FleetService/CancelJob", Role::Write),
    ("FleetService/RetryJob", Role::Write),
    ("FleetService/LeaseJob", Role::Write),
    ("FleetService/FinishJob", Role::Write),
    ("FleetService/StopWorker", Role::Write),
    ("FleetService/ResumeWorker", Role::Write),
    ("FleetService/RemoveWorker", Role::Write),
    ("FleetService/RemoveMisses", Role::Write),
    ("SuiteService/GetSuite", Role::Read),
    ("SuiteService/ListSuites", Role::Read),
    ("SuiteService/CreateSuite", Role::Write),
    ("SuiteService/DeleteSuite", Role::Write),
    ("SuiteService/CreateJobsFromSuite", Role::Write),
    ("LearningService/SuggestConfigs", Role::Read),
    ("LearningService/ListLeaders", Role::Read),
    ("LearningService/GetProfile", Role::Read),
    ("LearningService/StreamDataset", Role::Read),
    ("AdminService/Backup", Role::Admin),
    ("AdminService/ListRevisions", Role::Admin),
    ("AdminService/RevertRevision", Role::Admin),
    ("AdminService/CheckDatabase", Role::Admin),
    ("AdminService/CreateToken", Role::Admin),
    ("AdminService/ListTokens", Role::Admin),
    ("AdminService/RevokeToken", Role::Admin),
    ("AdminService/PurgeRecords", Role::Admin),
];

/// The methods that anyone may call.
const PUBLIC_PATHS: [&str; 3] = [
    "/grpc.health.v1.Health/Check",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];

/// Every method in the protos, as `Service/Method`.
fn declared_methods() -> BTreeSet<String> {
    let descriptors: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    let files = FileDescriptorSet::decode(descriptors).unwrap().file;
    let mut methods = BTreeSet::new();
    for service in files.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            methods.insert(format!("{}/{}", service.name(), method.name()));
        }
    }
    methods
}

#[test]
fn the_table_of_roles_lists_exactly_the_methods_of_the_api() {
    let listed: BTreeSet<_> = LOWEST_ROLES
        .iter()
        .map(|(method, _)| method.to_string())
        .collect();
    let declared = declared_methods();
    let unlisted: Vec<_> = declared.difference(&listed).collect();
    assert!(
        unlisted.is_empty(),
        "add {unlisted:?} to LOWEST_ROLES in {}",
        file!()
    );
    assert_eq!(listed, declared);
}

#[tokio::test]
async fn every_method_asks_for_a_token_of_its_role() {
    let db = Db::new();
    let tokens = [
        (Role::Read, make_token(&db, "read")),
        (Role::Write, make_token(&db, "write")),
        (Role::Admin, make_token(&db, "admin")),
    ];
    let server = db.serve(&[]).await;
    for (method, lowest_role) in LOWEST_ROLES {
        let path = format!("/tunedb.v1.{method}");
        for bad_secret in ["", "tunedb_0000"] {
            let code = error_code(&server, &path, bad_secret).await;
            assert_eq!(code, Some(Code::Unauthenticated), "{path}");
        }
        for (role, token) in &tokens {
            let code = error_code(&server, &path, &token.secret).await;
            let is_as_expected = match code {
                Some(Code::PermissionDenied) => role < lowest_role,
                Some(Code::Unauthenticated | Code::Unimplemented) => false,
                // The call was let in. Its request is empty, so it may still have failed.
                _ => role >= lowest_role,
            };
            assert!(is_as_expected, "{path} gave the role {role:?} {code:?}");
        }
    }
    for path in PUBLIC_PATHS {
        assert_eq!(error_code(&server, path, "").await, None, "{path}");
    }
}
