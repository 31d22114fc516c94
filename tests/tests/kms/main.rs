//! `seal-key kms:ARN`, through the real server and shim, against stand-ins on loopback.

mod credentials;
mod failures;
mod keys;
mod policy;
mod site;
