mod adapters;
mod cores;
mod handlers;
mod marks;
