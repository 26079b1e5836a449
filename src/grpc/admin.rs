//! `AdminService`.

use std::mem::take;

use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::wire::{
    self,
    page::{Cursor, page_size},
    pb,
};

#[tonic::async_trait]
impl pb::admin_service_server::AdminService for Api {
    type BackupStream = Replies<pb::BackupResponse>;

    async fn backup(&self, _: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        let pieces = stream::try_unfold(
            self.service.transfer.backup().await?,
            |mut backup| async move {
                Ok(backup.next().await?.map(|data| {
                    (
                        pb::BackupResponse {
                            data,
                            total_bytes: backup.bytes,
                        },
                        backup,
                    )
                }))
            },
        );
        Ok(Response::new(pieces.boxed()))
    }

    async fn create_token(
        &self,
        request: Request<pb::CreateTokenRequest>,
    ) -> Reply<pb::CreateTokenResponse> {
        let pb::CreateTokenRequest { role, name } = request.into_inner();
        let (token, secret) = self
            .service
            .access
            .create_token(&name, wire::token::role(role)?)
            .await?;
        Ok(Response::new(pb::CreateTokenResponse {
            token: Some((&token).into()),
            secret: secret.reveal().into(),
        }))
    }

    async fn list_tokens(
        &self,
        request: Request<pb::ListTokensRequest>,
    ) -> Reply<pb::ListTokensResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let fetched = self
            .service
            .access
            .tokens(cursor.name.as_deref().unwrap_or_default(), size + 1)
            .await?;
        let tokens: Vec<pb::Token> = fetched.iter().take(size).map(Into::into).collect();
        let next = tokens
            .last()
            .filter(|_| fetched.len() > size)
            .map(|last| cursor.after_name(&last.id).token(None));
        Ok(Response::new(pb::ListTokensResponse {
            tokens,
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn revoke_token(
        &self,
        request: Request<pb::RevokeTokenRequest>,
    ) -> Reply<pb::RevokeTokenResponse> {
        let token = self
            .service
            .access
            .revoke_token(&request.get_ref().id)
            .await?;
        Ok(Response::new(pb::RevokeTokenResponse {
            token: Some((&token).into()),
        }))
    }
}
