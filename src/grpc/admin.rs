//! The handlers of `AdminService`: backups, the log, reverts, checks and tokens.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::wire::{
    self,
    page::{NameKey, Paging},
    pb::{self, admin_service_server::AdminService},
    undo::EntryKey,
};

#[tonic::async_trait]
impl AdminService for Api {
    type BackupStream = Replies<pb::BackupResponse>;

    async fn backup(&self, _: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        let backup = self.service.transfer.backup().await?;
        let chunks = stream::try_unfold(backup, async |mut backup| {
            let Some(data) = backup.next().await? else {
                return Ok(None);
            };
            let total_bytes = backup.bytes;
            Ok(Some((pb::BackupResponse { data, total_bytes }, backup)))
        });
        Ok(Response::new(chunks.boxed()))
    }

    async fn list_revisions(
        &self,
        request: Request<pb::ListRevisionsRequest>,
    ) -> Reply<pb::ListRevisionsResponse> {
        let mut request = request.into_inner();
        let paging = Paging::take_from(&mut request)?;
        let filter = wire::undo::log_filter(request)?;
        let (after, limit) = (paging.after.stored(), paging.fetch_limit());
        let fetched = self.service.undo.log(filter, after, limit).await?;
        let (entries, next_page_token) = paging.page(&fetched, EntryKey::of);
        Ok(Response::new(pb::ListRevisionsResponse {
            entries,
            next_page_token,
        }))
    }

    async fn revert_revision(
        &self,
        request: Request<pb::RevertRevisionRequest>,
    ) -> Reply<pb::RevertRevisionResponse> {
        let (request, dry_run) = wire::undo::revert_request(request.into_inner())?;
        let (reverted, revision) = self.service.undo.revert(request, dry_run).await?;
        let reply = wire::undo::revert_response(&reverted, revision);
        Ok(Response::new(reply))
    }

    async fn check_database(
        &self,
        _: Request<pb::CheckDatabaseRequest>,
    ) -> Reply<pb::CheckDatabaseResponse> {
        Ok(Response::new(self.service.undo.check().await?.into()))
    }

    async fn create_token(
        &self,
        request: Request<pb::CreateTokenRequest>,
    ) -> Reply<pb::CreateTokenResponse> {
        let pb::CreateTokenRequest { role, name } = request.into_inner();
        let role = wire::token::role(role)?;
        let (token, secret) = self.service.access.create_token(&name, role).await?;
        Ok(Response::new(pb::CreateTokenResponse {
            token: Some((&token).into()),
            secret: secret.reveal().into(),
        }))
    }

    async fn list_tokens(
        &self,
        mut request: Request<pb::ListTokensRequest>,
    ) -> Reply<pb::ListTokensResponse> {
        let paging = Paging::take_from(request.get_mut())?;
        let after = paging.after.name();
        let access = &self.service.access;
        let fetched = access.tokens(after, paging.fetch_limit()).await?;
        let (tokens, next_page_token) = paging.page(&fetched, |last| NameKey::new(last.hash.id()));
        Ok(Response::new(pb::ListTokensResponse {
            tokens,
            next_page_token,
        }))
    }

    async fn revoke_token(
        &self,
        request: Request<pb::RevokeTokenRequest>,
    ) -> Reply<pb::RevokeTokenResponse> {
        let id = request.into_inner().id;
        let token = self.service.access.revoke_token(&id).await?;
        Ok(Response::new(pb::RevokeTokenResponse {
            token: Some((&token).into()),
        }))
    }

    async fn purge_records(
        &self,
        request: Request<pb::PurgeRecordsRequest>,
    ) -> Reply<pb::PurgeRecordsResponse> {
        let query = wire::purge::query(request.into_inner())?;
        let purged = self.service.purges.purge(query).await?;
        Ok(Response::new(purged.into()))
    }
}
