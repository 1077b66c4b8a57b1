//! Schemas, and the arguments and return values that they describe.

mod arguments;
mod corpus;
mod published;
mod returns;
