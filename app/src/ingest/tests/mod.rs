mod adapters;
mod cores;
mod handlers;
mod marks;
mod polls;
mod threads;
mod waits;
