//! Requests for profiles, and their replies.

use prost::Message;

use super::{pb, tensor};
use crate::{
    learning::{
        profile::{
            DimensionProfile, NEAR_BEST, OperatorProfile, ProfileOptions, Profiler, TensorProfile,
        },
        value_profile::ValueProfile,
    },
    model::{
        Invalid, Revision,
        limits::{CHUNK_BYTES, PAGE_ITEMS},
    },
};

/// A reply is not paged, so it has to fit a default client whole.
const REPLY_BYTES: usize = 3 * CHUNK_BYTES;

pub fn options(request: &pb::GetProfileRequest) -> Result<ProfileOptions, Invalid> {
    Invalid::check_limit("disabled", request.disabled.len(), PAGE_ITEMS, "names")?;
    Ok(ProfileOptions {
        within: within(request)?,
        disabled: request.disabled.iter().cloned().collect(),
    })
}

/// How much slower than the best a watched record may be. `None` if every record is watched.
fn within(request: &pb::GetProfileRequest) -> Result<Option<f64>, Invalid> {
    if request.every_record {
        return match request.within {
            Some(_) => Err(Invalid::new("within", "cannot go with every_record")),
            None => Ok(None),
        };
    }
    let within = request.within.unwrap_or(NEAR_BEST);
    if within.is_nan() || within < 0.0 {
        let cause = format!("is {within}, but must be a fraction from 0 up, such as {NEAR_BEST}");
        return Err(Invalid::new("within", cause));
    }
    Ok(Some(within))
}

pub fn response(
    profiler: &Profiler,
    revision: Revision,
) -> Result<pb::GetProfileResponse, Invalid> {
    let operators = profiler
        .operators
        .iter()
        .map(|((tuner, family), profile)| operator(tuner, family, profile));
    let response = pb::GetProfileResponse {
        operators: operators.collect(),
        revision: Some(revision as u64),
    };
    let bytes = response.encoded_len();
    Invalid::check_limit("filter", bytes, REPLY_BYTES, "bytes of profiles")?;
    Ok(response)
}

fn state<T>(profile: &ValueProfile<T>) -> pb::ProfileState {
    match profile {
        ValueProfile::Disabled => pb::ProfileState::Disabled,
        ValueProfile::Uninitialized => pb::ProfileState::Uninitialized,
        ValueProfile::Specialized(_) => pb::ProfileState::Specialized,
        ValueProfile::Generic => pb::ProfileState::Generic,
    }
}

/// The profile that a message stands for, given its value if it is specialized.
pub fn value_profile<T>(state: pb::ProfileState, value: T) -> ValueProfile<T> {
    match state {
        pb::ProfileState::Disabled => ValueProfile::Disabled,
        pb::ProfileState::Unspecified | pb::ProfileState::Uninitialized => {
            ValueProfile::Uninitialized
        }
        pb::ProfileState::Specialized => ValueProfile::Specialized(value),
        pb::ProfileState::Generic => ValueProfile::Generic,
    }
}

fn operator(tuner: &str, family: &str, profile: &OperatorProfile) -> pb::OperatorProfile {
    let knobs = profile.knobs.iter().map(|(name, knob)| pb::KnobProfile {
        name: name.clone(),
        state: state(&knob.profile).into(),
        value_json: knob.profile.value().cloned().unwrap_or_default(),
        observations: knob.observations,
        values_seen: knob.values_seen() as u64,
    });
    pb::OperatorProfile {
        tuner: tuner.into(),
        family: family.into(),
        name: profile.name.clone(),
        records: profile.records,
        watched: profile.watched,
        workloads: profile.watched_workloads.len() as u64,
        knobs: knobs.collect(),
        space: profile.space(),
        frozen_space: profile.frozen_space(),
        tensors: profile.tensors.iter().map(Into::into).collect(),
    }
}

impl From<&TensorProfile> for pb::TensorProfile {
    fn from(profile: &TensorProfile) -> Self {
        let (covering, descriptor) = profile.covering();
        Self {
            tensor: Some(tensor::with_descriptor(&covering, descriptor)),
            dimensions: profile.dimensions.iter().map(Into::into).collect(),
        }
    }
}

impl From<&DimensionProfile> for pb::DimensionProfile {
    fn from(dimension: &DimensionProfile) -> Self {
        let [low, high] = dimension.range;
        Self {
            name: dimension.name.clone(),
            state: state(&dimension.profile).into(),
            low: Some(low),
            high: Some(high),
        }
    }
}
