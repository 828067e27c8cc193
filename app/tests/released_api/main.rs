//! A program written against release 0.1.0 of the two libraries. It has to go on compiling and
//! passing: add to it at a release, and never adapt it to a change.
//!
//! `.ci/check-released` finds items that are gone. This pins what that cannot see, which is the
//! types of fields and functions, and the names that serde writes.

#![allow(clippy::unwrap_used, clippy::type_complexity)]

/// Compiles only if each field has exactly this type.
macro_rules! fields {
    ($($owner:ty { $($field:tt: $type:ty),+ $(,)? })+) => {
        $($(let _: fn(&$owner) -> std::marker::PhantomData<$type> = |owner| crate::type_of(&owner.$field);)+)+
    };
}

/// Compiles only if each function can be used as this type of function.
macro_rules! signatures {
    ($($function:expr => $type:ty;)+) => {
        $(let _: $type = $function;)+
    };
}

mod capture;
mod decoder;
mod setup_format;

/// Unlike a reference, the result does not coerce: a `Box<T>` cannot pass for a `T`.
fn type_of<T>(_: &T) -> std::marker::PhantomData<T> {
    std::marker::PhantomData
}
