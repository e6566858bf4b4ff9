//! The failure that a worker survives. After any other, the supervisor starts a new one.

/// The code or the sizes were refused, and the context is still sound.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);

/// Like `anyhow!`, for a [`Rejected`].
macro_rules! rejected {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::worker::replay::rejected::Rejected(format!($($message)*)))
    };
}
