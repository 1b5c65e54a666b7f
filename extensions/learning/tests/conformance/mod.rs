//! The tests that every kind of model must pass, and their fixtures. The networks crate includes
//! this module too, and runs it on its own kinds.

/// Functions of one type, each with its name.
macro_rules! named {
    ($type:ty; $($function:ident),+ $(,)?) => {
        [$((stringify!($function), $function as $type)),+]
    };
}

/// A test for each function of a module.
macro_rules! trials {
    ($module:ident: $($function:ident),+ $(,)?) => {
        Vec::from(named![fn(); $($function),+].map(|(name, test)| {
            $crate::conformance::trial(format!("{}::{name}", stringify!($module)), test)
        }))
    };
}

pub mod chat;
pub mod fixture;
pub mod formats;
pub mod labels;
pub mod links;

/// A test that fails by panicking.
pub fn trial(name: String, test: impl FnOnce() + Send + 'static) -> libtest_mimic::Trial {
    libtest_mimic::Trial::test(name, || {
        test();
        Ok(())
    })
}
