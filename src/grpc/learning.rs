//! `LearningService`.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{
    service::At,
    wire::{self, filter::record_query, pb},
};

#[tonic::async_trait]
impl pb::learning_service_server::LearningService for Api {
    type StreamDatasetStream = Replies<pb::StreamDatasetResponse>;

    async fn suggest_configs(
        &self,
        request: Request<pb::SuggestConfigsRequest>,
    ) -> Reply<pb::SuggestConfigsResponse> {
        let at = At::parse(&request.get_ref().at)?;
        let suggestions = self
            .service
            .learning
            .suggest(wire::suggest::query(request.into_inner())?, &at)
            .await?;
        Ok(Response::new(suggestions.into()))
    }

    async fn get_profile(
        &self,
        request: Request<pb::GetProfileRequest>,
    ) -> Reply<pb::GetProfileResponse> {
        let request = request.into_inner();
        let (query, options) = (
            record_query(request.filter.as_ref())?,
            wire::profile::options(&request)?,
        );
        let revision = self
            .service
            .revisions
            .resolve(&At::parse(&request.at)?)
            .await?;
        let profiler = self
            .service
            .learning
            .profile(query, options, revision)
            .await?;
        Ok(Response::new(wire::profile::response(&profiler, revision)?))
    }

    async fn stream_dataset(
        &self,
        request: Request<pb::StreamDatasetRequest>,
    ) -> Reply<Self::StreamDatasetStream> {
        let query = wire::dataset::query(request.get_ref())?;
        let revision = self
            .service
            .revisions
            .resolve(&At::parse(&request.get_ref().at)?)
            .await?;
        let dataset = self.service.learning.dataset(query, revision).await?;
        let opening = stream::iter(
            wire::dataset::opening(dataset.schema.clone(), dataset.length, revision).map(Ok),
        );
        let rows = stream::try_unfold(dataset, |dataset| async move {
            Ok(dataset
                .next()
                .await?
                .map(|(batch, rest)| (wire::dataset::rows(batch, &rest.schema), rest)))
        });
        Ok(Response::new(opening.chain(rows).boxed()))
    }
}
