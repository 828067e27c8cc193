//! The `#[trace]` attribute. Use it through `swoscope-trace`.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, ReturnType, Stmt, Type, parse_quote};

/// Marks the start and the end of each call of a function, or of each poll if it is async.
///
/// An async RTIC task is also marked as ready when it is spawned and each time that it is woken.
/// Over RTT, or where the recorder cannot wrap the vectors, it also shows a handler's runs;
/// put it above `#[interrupt]` or `#[exception]`.
#[proc_macro_attribute]
pub fn trace(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let original = item.clone();
    syn::parse_macro_input!(arguments as syn::parse::Nothing);
    let mut function = syn::parse_macro_input!(item as ItemFn);
    if !cfg!(feature = "enable") || is_rtic_handler(&function) {
        return original;
    }

    let name = function.sig.ident.unraw().to_string();
    let is_task = is_rtic_task(&function);
    let (kind, edges) =
        if is_task { ("task", quote!(TASK_BEGIN, TASK_END)) } else { ("span", quote!(BEGIN, END)) };
    let guard = if is_runtime_handler(&function) {
        quote!(__handler_guard!(#name))
    } else if is_task {
        quote!(__task_guard!(#name))
    } else {
        quote!(__guard!(#edges, #kind, #name))
    };
    let body = &function.block;
    *function.block = if function.sig.asyncness.take().is_none() {
        // cortex-m-rt looks for a handler's statics at the very start of its body.
        let items =
            body.stmts.iter().take_while(|statement| matches!(statement, Stmt::Item(_))).count();
        let (items, statements) = body.stmts.split_at(items);
        parse_quote!({
            #(#items)*
            let _swoscope_guard = ::swoscope_trace::#guard;
            #(#statements)*
        })
    } else {
        // As a plain function that returns a future, it runs when RTIC spawns the task.
        let output = match &function.sig.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
                quote!(::swoscope_trace::__private::Never)
            }
            ReturnType::Type(_, ty) => quote!(#ty),
        };
        function.sig.output = parse_quote!(-> impl ::core::future::Future<Output = #output>);
        function.attrs.push(parse_quote!(#[allow(clippy::manual_async_fn)]));
        parse_quote!({
            ::swoscope_trace::__polled!(#kind, #name, #is_task, #edges, #output, async move #body)
        })
    };
    quote!(#function).into()
}

/// RTIC copies a hardware task's attributes onto the interrupt handler that calls it.
fn is_rtic_handler(function: &ItemFn) -> bool {
    let is_exported =
        function.attrs.iter().any(|attribute| quote!(#attribute).to_string().contains("no_mangle"));
    is_exported
        && function.sig.unsafety.is_some()
        && function.sig.abi.is_none()
        && function.sig.inputs.is_empty()
}

/// Whether cortex-m-rt has yet to make a handler of it.
fn is_runtime_handler(function: &ItemFn) -> bool {
    let mut names = function.attrs.iter().filter_map(|attribute| attribute.path().segments.last());
    names.any(|name| name.ident == "interrupt" || name.ident == "exception")
}

/// A task's first parameter is its `name::Context`.
fn is_rtic_task(function: &ItemFn) -> bool {
    let Some(FnArg::Typed(parameter)) = function.sig.inputs.first() else { return false };
    let Type::Path(ty) = &*parameter.ty else { return false };
    let mut segments = ty.path.segments.iter().rev().map(|segment| &segment.ident);
    segments.next().is_some_and(|last| last == "Context")
        && segments.next() == Some(&function.sig.ident)
}
