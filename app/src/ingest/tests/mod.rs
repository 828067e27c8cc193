mod adapters;
mod cores;
mod handlers;
mod marks;
mod threads;
