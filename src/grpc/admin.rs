//! `AdminService`.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::wire::pb;

#[tonic::async_trait]
impl pb::admin_service_server::AdminService for Api {
    type BackupStream = Replies<pb::BackupResponse>;

    async fn backup(&self, _: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        let pieces = stream::try_unfold(self.service.backup().await?, |mut backup| async move {
            Ok(backup.next().await?.map(|data| (pb::BackupResponse { data, total_bytes: backup.bytes }, backup)))
        });
        Ok(Response::new(pieces.boxed()))
    }
}
