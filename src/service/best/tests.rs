//! Tables for the policy.
