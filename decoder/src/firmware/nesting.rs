//! How deep a text nests. The parsers of Rust and of XML recurse, so that is measured before them.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// No fewer than the levels that a parser can go down to in `tokens`. Operators nest as brackets
/// do, so every token counts until its statement, item or element ends.
pub(super) fn of_rust(tokens: TokenStream) -> usize {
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
    let (mut levels, mut deepest) = (vec![level(tokens, 0)], 0);
    while let Some(top) = levels.last_mut() {
        let Some(token) = top.tokens.next() else {
            levels.pop();
            continue;
        };
        let (follows_block, mut begins_anew) = (std::mem::take(&mut top.follows_block), false);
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
            (top.run, top.is_open) = (0, false);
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

/// The most elements that are open at once.
pub(super) fn of_xml(mut xml: &str) -> usize {
    const OPAQUE: [(&str, &str); 3] = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
    let (mut depth, mut deepest) = (0usize, 0);
    while let Some((_, tag)) = xml.split_once('<') {
        if let Some((inside, end)) =
            OPAQUE.iter().find_map(|(start, end)| Some((tag.strip_prefix(start)?, end)))
        {
            xml = inside.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let mut quote = None;
        let end = tag.find(|c| {
            if quote.take_if(|quote| *quote == c).is_none() && quote.is_none() && "\"'".contains(c)
            {
                quote = Some(c);
            }
            c == '>' && quote.is_none()
        });
        let inside;
        (inside, xml) = tag.split_at(end.unwrap_or(tag.len()));
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.ends_with('/') {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}
