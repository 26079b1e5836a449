//! The handlers of `LearningService`: suggestions, profiles and datasets.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{
    service::{At, Service},
    wire::{
        self,
        filter::record_query,
        pb::{self, learning_service_server::LearningService},
    },
};

#[tonic::async_trait]
impl LearningService for Api {
    type StreamDatasetStream = Replies<pb::StreamDatasetResponse>;

    async fn suggest_configs(
        &self,
        request: Request<pb::SuggestConfigsRequest>,
    ) -> Reply<pb::SuggestConfigsResponse> {
        let request = request.into_inner();
        let at = At::parse(&request.at)?;
        let suggest = || async {
            let (query, at) = (wire::suggest::query(request.clone())?, at.clone());
            let suggest = async move |service: Service| service.learning.suggest(query, &at).await;
            self.in_bulk(suggest).await
        };
        let suggestions = self.despite_purges(&request.at, suggest).await?;
        Ok(Response::new(suggestions.into()))
    }

    async fn list_leaders(
        &self,
        request: Request<pb::ListLeadersRequest>,
    ) -> Reply<pb::ListLeadersResponse> {
        Ok(Response::new(self.leaders(request.into_inner()).await?))
    }

    async fn get_profile(
        &self,
        request: Request<pb::GetProfileRequest>,
    ) -> Reply<pb::GetProfileResponse> {
        let request = request.into_inner();
        let query = record_query(request.filter.as_ref())?;
        let options = wire::profile::options(&request)?;
        let revision = self.revision_at(&request.at).await?;
        let profile =
            async move |service: Service| service.learning.profile(query, options, revision).await;
        let profiler = self.in_bulk(profile).await?;
        Ok(Response::new(wire::profile::response(&profiler, revision)?))
    }

    async fn stream_dataset(
        &self,
        request: Request<pb::StreamDatasetRequest>,
    ) -> Reply<Self::StreamDatasetStream> {
        let request = request.into_inner();
        let query = wire::dataset::query(&request)?;
        let revision = self.revision_at(&request.at).await?;
        let read = async move |service: Service| service.learning.dataset(query, revision).await;
        let dataset = self.in_bulk(read).await?;

        let header = wire::dataset::header(&dataset.schema, dataset.length, revision);
        let parts = stream::try_unfold(dataset, async |dataset| {
            let Some((part, rest)) = dataset.next().await? else {
                return Ok(None);
            };
            Ok(Some((wire::dataset::part(part, &rest.schema), rest)))
        });
        let messages = stream::iter([Ok(header)]).chain(parts);
        Ok(Response::new(messages.boxed()))
    }
}
