//! Statements: parsed, planned and run.
