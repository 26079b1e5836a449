//! Requests for profiles, and their replies.

use prost::Message;

use super::{pb, tensor};
use crate::{
    learning::{
        profile::{NEAR_BEST, OperatorProfile, ProfileOptions, Profiler, TensorProfile},
        value_profile::ValueProfile,
    },
    model::{
        Invalid, Revision,
        limits::{CHUNK_BYTES, PAGE_ITEMS},
    },
};

pub fn options(request: &pb::GetProfileRequest) -> Result<ProfileOptions, Invalid> {
    Invalid::check_limit("disabled", request.disabled.len(), PAGE_ITEMS, "names")?;
    let within = match request.within {
        Some(_) if request.every_record => {
            return Err(Invalid::new("within", "cannot go with every_record"));
        }
        Some(within) if within.is_nan() || within < 0.0 => {
            return Err(Invalid::new(
                "within",
                format!("is {within}, but must be a fraction from 0 up, such as {NEAR_BEST}"),
            ));
        }
        within => (!request.every_record).then_some(within.unwrap_or(NEAR_BEST)),
    };
    Ok(ProfileOptions {
        within,
        disabled: request.disabled.iter().cloned().collect(),
    })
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
    Invalid::check_limit(
        "filter",
        response.encoded_len(),
        3 * CHUNK_BYTES,
        "bytes of profiles",
    )?;
    Ok(response)
}

fn state<T>(profile: &ValueProfile<T>) -> i32 {
    i32::from(match profile {
        ValueProfile::Disabled => pb::ProfileState::Disabled,
        ValueProfile::Uninitialized => pb::ProfileState::Uninitialized,
        ValueProfile::Specialized(_) => pb::ProfileState::Specialized,
        ValueProfile::Generic => pb::ProfileState::Generic,
    })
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
        state: state(&knob.profile),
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
        let dimensions = profile
            .dimensions
            .iter()
            .map(|dimension| pb::DimensionProfile {
                name: dimension.name.clone(),
                state: state(&dimension.profile),
                low: Some(dimension.range[0]),
                high: Some(dimension.range[1]),
            });
        Self {
            tensor: Some(tensor::with_descriptor(&covering, descriptor)),
            dimensions: dimensions.collect(),
        }
    }
}
