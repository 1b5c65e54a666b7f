//! The kinds of model that this process can train and load.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use parking_lot::RwLock;
use tidegraph_core::{nearest_name, suggestion};

use crate::architecture::ModelKind;
use crate::edgebank::EDGEBANK;
use crate::error::{Error, Result};
use crate::pulse::PULSE;

static KINDS: LazyLock<RwLock<Vec<ModelKind>>> = LazyLock::new(|| vec![PULSE, EDGEBANK].into());
static INSTALL_HINT: OnceLock<String> = OnceLock::new();
static SHOWS_INSTALL_HINT: AtomicBool = AtomicBool::new(true);

/// Adds a kind of model for every database of this process. It is an error if the name is taken.
pub fn register_model(kind: ModelKind) -> Result<()> {
    let (mut kinds, name) = (KINDS.write(), kind.name);
    if kinds.iter().any(|it| it.name.eq_ignore_ascii_case(name)) {
        let message = format!("a kind of model named {name} is already registered");
        return Err(Error::Invalid(message));
    }
    kinds.push(kind);
    Ok(())
}

/// The names of the registered kinds of model, in lower case.
pub fn kinds() -> Vec<&'static str> {
    KINDS.read().iter().map(|kind| kind.name).collect()
}

pub(crate) fn find_kind(name: &str) -> Result<ModelKind> {
    let is_named = |kind: &&ModelKind| kind.name.eq_ignore_ascii_case(name);
    let found = KINDS.read().iter().find(is_named).copied();
    found.ok_or_else(|| {
        let message = format!("unknown kind of model {name}{}", suggestion(name, kinds()));
        match nearest_name(name, kinds()) {
            Some(_) => Error::Invalid(message),
            None => not_installed(message),
        }
    })
}

/// Sets the sentence that ends the error for a kind of model or an encoder that is not registered.
/// It should say how to get the networks. Only the first call has an effect.
pub fn set_install_hint(hint: impl Into<String>) {
    INSTALL_HINT.get_or_init(|| hint.into());
}

/// Leaves the hint out from now on, because what it offers has been registered.
pub fn suppress_install_hint() {
    SHOWS_INSTALL_HINT.store(false, Relaxed);
}

/// An error that ends with the install hint.
pub(crate) fn not_installed(message: String) -> Error {
    const DEFAULT: &str =
        "The networks and the sentence encoder need libtorch: pip install 'tidegraph[torch]'";
    let hint = INSTALL_HINT.get().map_or(DEFAULT, String::as_str);
    Error::Invalid(match SHOWS_INSTALL_HINT.load(Relaxed) {
        true => format!("{message}. {hint}"),
        false => message,
    })
}
