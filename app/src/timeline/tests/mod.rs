mod handlers;
mod marks;
