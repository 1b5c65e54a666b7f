//! The trainer for every kind of model: epochs, validation, early stopping and cancellation.

mod boosting;
mod budget;
mod config;
mod init;
mod labels;
mod links;
mod loss;
mod question;
mod ranking;
mod run;
mod task;
mod trainer;
mod warm_start;

pub(crate) use config::TrainConfig;
pub(crate) use question::Question;
pub use question::Statement;
pub(crate) use run::TrainProgress;
pub use run::{Trained, train, train_in};
