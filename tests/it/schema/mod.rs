//! Schemas, and the arguments and return values that they describe.

mod arguments;
mod compiler;
mod corpus;
mod ordinary_rust;
mod published;
mod raw;
mod returns;
mod structured;
