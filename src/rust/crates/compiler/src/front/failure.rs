//! The two ways in which evaluation stops: an obstacle to compiling, or an error of R's that the
//! compiled code will signal if it gets there.

use super::Context;
use crate::host::{Object, Outcome};
use crate::ir::{Site, Var};

/// Why a function cannot be compiled.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// The user's call that is in the way.
    pub call: Option<Object>,
    /// A clause, such as "it prints".
    pub reason: String,
    /// A sentence on what to write instead.
    pub mend: Option<String>,
    /// Another way of compiling the same code would meet it too.
    pub(super) is_final: bool,
}

pub enum Stop {
    Obstacle(Box<Obstacle>),
    /// The path ends in a check that fails.
    Failed,
}

pub type Res<T> = Result<T, Stop>;

/// What to tell the user when a check fails.
#[derive(Clone, Debug)]
pub enum Failure {
    /// One of R's own errors.
    Message { message: String, call: Option<Object> },
    /// A condition that R signalled at compile time.
    Condition(Object),
    /// A call such as `stop()`, with placeholders for the check's values, and its caller.
    Call { call: Object, caller: Option<Object> },
    /// The result has the wrong length. The check's values are that, and the right one.
    ResultLength,
    /// No error in R: the code was compiled on an assumption that does not hold. It must be
    /// compiled again with [`super::Options::general`].
    Assumption,
    /// No error in R, but a case too rare to compile. The reason is a clause, as in an obstacle.
    Unsupported { reason: String, call: Option<Object> },
}

/// How many checks and draws have been emitted, and how many loops that might never end.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct Effects {
    pub checks: usize,
    pub draws: usize,
    pub open_loops: usize,
}

impl Stop {
    pub fn mend(mut self, mend: &str) -> Stop {
        if let Stop::Obstacle(obstacle) = &mut self {
            obstacle.mend = Some(mend.into());
        }
        self
    }

    /// Whether it is worth trying to compile the code in another way.
    pub fn is_avoidable(&self) -> bool {
        matches!(self, Stop::Obstacle(obstacle) if !obstacle.is_final)
    }
}

impl Context<'_> {
    pub fn obstacle(&self, reason: &str) -> Stop {
        let obstacle =
            Obstacle { call: self.call, reason: reason.into(), mend: None, is_final: false };
        Stop::Obstacle(Box::new(obstacle))
    }

    /// An obstacle that no other way of compiling avoids: an effect, or a limit.
    pub fn effect(&self, reason: &str) -> Stop {
        let obstacle =
            Obstacle { call: self.call, reason: reason.into(), mend: None, is_final: true };
        Stop::Obstacle(Box::new(obstacle))
    }

    pub fn check_or(&mut self, ok: Var, failure: Failure, values: Vec<Var>) {
        if self.decided(ok) != Some(true) {
            self.failures.push(failure);
            self.effects.checks += 1;
            self.last_check = self.mark().clock;
            let site = Site(self.failures.len() as u32 - 1);
            self.check(ok, site, values);
        }
    }

    /// Signals an R error with this message unless `ok`.
    pub fn require(&mut self, ok: Var, message: &str) {
        if self.decided(ok) != Some(true) {
            self.check_or(
                ok,
                Failure::Message { message: message.into(), call: self.call },
                Vec::new(),
            );
        }
    }

    /// As `require`, and stops evaluating this path if `ok` is known to be false.
    pub fn insist(&mut self, ok: Var, message: &str) -> Res<()> {
        self.require(ok, message);
        if self.decided(ok) == Some(false) { Err(Stop::Failed) } else { Ok(()) }
    }

    pub fn insist_equal(&mut self, a: Var, b: Var, message: &str) -> Res<()> {
        let are_equal = self.eq(a, b);
        self.insist(are_equal, message)
    }

    pub fn fail<T>(&mut self, message: &str) -> Res<T> {
        self.fail_with(Failure::Message { message: message.into(), call: self.call }, Vec::new())
    }

    pub fn fail_with<T>(&mut self, failure: Failure, values: Vec<Var>) -> Res<T> {
        let never = self.bool(false);
        self.check_or(never, failure, values);
        Err(Stop::Failed)
    }

    /// Whether the code that follows may count on `likely`: it is proved, or else it is checked
    /// at run time. If not, the caller must handle every case.
    pub fn assume(&mut self, likely: Var) -> bool {
        match self.decided(likely) {
            Some(known) => known,
            None if !self.may_assume => false,
            None => {
                self.check_or(likely, Failure::Assumption, Vec::new());
                true
            }
        }
    }

    /// Compiles only the case in which `usual` holds. Any other stops the run, and says so.
    pub fn restrict(&mut self, usual: Var, reason: &str) -> Res<()> {
        if self.decided(usual) == Some(false) {
            return Err(self.obstacle(reason));
        }
        let failure = Failure::Unsupported { reason: reason.into(), call: self.call };
        self.check_or(usual, failure, Vec::new());
        Ok(())
    }

    /// As `fork`, for a test that is `likely` to hold.
    pub fn fork_likely(
        &mut self,
        likely: Var,
        mut arm: impl FnMut(&mut Self, bool) -> Res<super::Value>,
    ) -> Res<super::Value> {
        if self.assume(likely) { arm(self, true) } else { self.fork(likely, arm) }
    }

    /// The value of an evaluation by R. Its error becomes the compiled code's, on this path.
    pub fn outcome(&mut self, outcome: Outcome) -> Res<super::Value> {
        match outcome {
            Outcome::Value(object) => Ok(self.import(object)),
            Outcome::Error(condition) => self.fail_with(Failure::Condition(condition), Vec::new()),
            Outcome::Effect(reason) => Err(self.obstacle(&reason)),
        }
    }
}
