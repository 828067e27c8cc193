//! How deep a source nests. The parser recurses, so that is measured before it runs.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// No fewer than the levels that a parser can go down to in `tokens`. Operators nest as brackets
/// do, so every token counts until its statement, item or element ends.
pub(super) fn max_depth(tokens: TokenStream) -> usize {
    struct Level {
        tokens: proc_macro2::token_stream::IntoIter,
        around: usize,
        run: usize,
        /// After a `<` or a `|`, a comma may be inside generics or a closure's parameters.
        is_open: bool,
        follows_block: bool,
    }
    let level = |tokens: TokenStream, around| Level {
        tokens: tokens.into_iter(),
        around,
        run: 0,
        is_open: false,
        follows_block: false,
    };
    let mut levels = vec![level(tokens, 0)];
    let mut deepest = 0;
    while let Some(top) = levels.last_mut() {
        let Some(token) = top.tokens.next() else {
            levels.pop();
            continue;
        };
        let follows_block = std::mem::take(&mut top.follows_block);
        let mut begins_anew = false;
        match &token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ';' => begins_anew = true,
                ',' => begins_anew = !top.is_open,
                '#' => begins_anew = follows_block,
                '<' | '|' => top.is_open = true,
                _ => {}
            },
            TokenTree::Ident(word) => {
                begins_anew =
                    follows_block && !["else", "as", "in"].iter().any(|known| word == known)
            }
            TokenTree::Literal(_) => begins_anew = follows_block,
            TokenTree::Group(group) => top.follows_block = group.delimiter() == Delimiter::Brace,
        }
        if begins_anew {
            top.run = 0;
            top.is_open = false;
        }
        top.run += 1;
        let depth = top.around + top.run;
        deepest = deepest.max(depth);
        if let TokenTree::Group(group) = token {
            levels.push(level(group.stream(), depth));
        }
    }
    deepest
}
