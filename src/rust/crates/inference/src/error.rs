//! Why a run stopped early.

use std::any::Any;

pub type Result<T> = std::result::Result<T, Error>;

/// One word, so that the result of a density stays in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// The host asked for the run to stop, or another thread of it failed.
    #[error("The run was interrupted.")]
    Interrupted,
    /// The user's own code failed. Only the host, which made the payload, can read it.
    #[error("The model raised an error.")]
    Model(Box<dyn Any + Send>),
    /// A fault for the user to mend. `kind` is a stable name, such as `"start"`.
    #[error("{message}")]
    Invalid { kind: &'static str, message: String },
}

impl Error {
    /// The message should name the cause and the mend.
    #[cold]
    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Invalid { kind, message: message.into() }))
    }

    #[cold]
    pub fn interrupted() -> Self {
        Self(Box::new(Cause::Interrupted))
    }

    #[cold]
    pub fn in_model(payload: impl Any + Send) -> Self {
        Self(Box::new(Cause::Model(Box::new(payload))))
    }

    #[cold]
    pub fn out_of_memory() -> Self {
        Self::new("memory", "There is not enough memory for this run. Ask for a smaller one.")
    }

    /// A density that cannot be normalised; `evidence` says how that showed.
    #[cold]
    pub fn improper(evidence: &str) -> Self {
        let mend = "Check its sign: it must be a log density, not a negative one or a loss. \
                    Check too that every parameter has a proper prior, or bounds.";
        Self::new("improper", format!("{evidence}, so it cannot be sampled.\n{mend}"))
    }

    pub fn cause(&self) -> &Cause {
        &self.0
    }

    pub fn into_cause(self) -> Cause {
        *self.0
    }

    pub fn is_interrupt(&self) -> bool {
        matches!(*self.0, Cause::Interrupted)
    }

    pub fn is_in_model(&self) -> bool {
        matches!(*self.0, Cause::Model(_))
    }

    pub fn is_of_kind(&self, wanted: &str) -> bool {
        matches!(*self.0, Cause::Invalid { kind, .. } if kind == wanted)
    }
}
