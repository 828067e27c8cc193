//! RTIC 1's own parser, whose word counts for more than the tolerant reader's.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use rtic_syntax::Settings;
use rtic_syntax::ast::SharedResources;
use syn::{AttrStyle, Attribute, Item, ItemMod};

use crate::firmware::{Dispatcher, Location, Priority, RticApp, Task, TaskKind};

/// The two inputs of the `#[app]` macro.
pub(super) struct AppTokens {
    pub(super) arguments: TokenStream,
    pub(super) module: ItemMod,
}

pub(super) fn read(tokens: AppTokens, path: &str, app: &mut RticApp) {
    if let Some(part) = missing_part(&tokens.module) {
        app.notes.push(format!(
            "RTIC 1 would not accept {path} (it has no #[{part}]), so it was read loosely."
        ));
        return;
    }
    let mut settings = Settings::default();
    settings.parse_binds = true;
    settings.parse_extern_interrupt = true;
    let parsed =
        match rtic_syntax::parse2(tokens.arguments, tokens.module.into_token_stream(), settings) {
            Ok((parsed, _)) => parsed,
            Err(error) => {
                let line = error.span().start().line;
                app.notes.push(format!(
                    "RTIC 1 would not accept {path} (line {line}: {error}), so it was read loosely."
                ));
                return;
            }
        };
    let task =
        |name: &Ident, kind, priority: u8, binds: Option<&Ident>, shared: &SharedResources| {
            let line = name.span().start().line as u32;
            let name = name.to_string().trim_start_matches("r#").to_owned();
            Task {
                condition: app
                    .tasks
                    .iter()
                    .find(|task| task.name == name)
                    .and_then(|task| task.condition.clone()),
                name,
                kind,
                priority: Some(Priority(priority.into())),
                interrupt: binds.map(Ident::to_string),
                exception: None,
                location: Some(Location { file: path.into(), line }),
                shared: shared.keys().map(Ident::to_string).collect(),
            }
        };
    let hardware = parsed.hardware_tasks.iter().map(|(name, t)| {
        task(
            name,
            TaskKind::Hardware,
            t.args.priority,
            Some(&t.args.binds),
            &t.args.shared_resources,
        )
    });
    let software = parsed.software_tasks.iter().map(|(name, t)| {
        task(name, TaskKind::Software, t.args.priority, None, &t.args.shared_resources)
    });
    let mut tasks: Vec<_> = hardware.chain(software).collect();
    tasks.sort_by_key(|task| task.location.as_ref().map(|location| location.line));
    app.tasks = tasks;
    let dispatcher =
        |name: &Ident| Dispatcher { interrupt: name.to_string(), ..Dispatcher::default() };
    app.dispatchers = parsed.args.extern_interrupts.keys().map(dispatcher).collect();
}

/// RTIC's parser panics without any of these three.
fn missing_part(module: &ItemMod) -> Option<&'static str> {
    let has = |attrs: &[Attribute], name| {
        attrs
            .iter()
            .any(|attr| matches!(attr.style, AttrStyle::Outer) && attr.path().is_ident(name))
    };
    let part = |item: &Item| match item {
        Item::Struct(item) => ["shared", "local"].into_iter().find(|name| has(&item.attrs, *name)),
        Item::Fn(item) => has(&item.attrs, "init").then_some("init"),
        _ => None,
    };
    let parts: Vec<_> =
        module.content.iter().flat_map(|(_, items)| items).filter_map(part).collect();
    ["shared", "local", "init"].into_iter().find(|name| !parts.contains(name))
}
