//! The decoder, through its public interface.

#![allow(clippy::unwrap_used)]

mod audit;
mod captures;
mod damage;
mod dating;
mod etm;
mod frames;
mod oracle;
mod pages;
mod ring;
mod rtt;
mod signs;
mod support;
mod systemview;
