//! `#[cfg]` and `#[cfg_attr]` inside an item, which the compiler settles only after we have run.
//!
//! We cannot tell whether a condition holds, but the compiler can. So the item is written twice,
//! once for each answer, each under its `#[cfg]` and with our attribute again. Only one survives.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, DeriveInput, Fields, FnArg, ImplItem, ItemFn, ItemImpl, Meta, Signature,
    Token, parse_quote,
};

/// Looks at the attributes of one parameter, field, variant or method. Returns whether that stays.
type Visitor<'a> = &'a mut dyn FnMut(&mut Vec<Attribute>) -> bool;

/// An item with parts whose attributes we read.
pub(crate) trait HasParts: Clone + ToTokens {
    fn retain_parts(&mut self, visit: Visitor);
}

/// The two forms of `item`, if it has a condition that is not yet settled. `ours` is the attribute
/// to put back on them.
pub(crate) fn split<T: HasParts>(item: &mut T, ours: TokenStream) -> Option<TokenStream> {
    let mut first = None;
    item.retain_parts(&mut |attrs| {
        first = first.take().or_else(|| attrs.iter().find_map(Conditional::of));
        true
    });
    let condition = first?.condition;
    let [if_true, if_false] = [true, false].map(|holds| {
        let mut form = item.clone();
        form.retain_parts(&mut |attrs| settle(attrs, &condition.to_string(), holds));
        form
    });
    Some(quote! {
        #[cfg(#condition)] #ours #if_true
        #[cfg(not(#condition))] #ours #if_false
    })
}

struct Conditional {
    condition: TokenStream,
    /// What a `cfg_attr` adds; `None` for a `cfg`.
    adds: Option<Punctuated<Meta, Token![,]>>,
}

impl Conditional {
    fn of(attr: &Attribute) -> Option<Conditional> {
        let is_cfg = attr.path().is_ident("cfg");
        if !is_cfg && !attr.path().is_ident("cfg_attr") {
            return None;
        }
        let parse = |input: ParseStream| {
            let mut condition = TokenStream::new();
            while !input.is_empty() && !input.peek(Token![,]) {
                condition.extend([input.parse::<proc_macro2::TokenTree>()?]);
            }
            input.parse::<Option<Token![,]>>()?;
            let adds = Punctuated::parse_terminated(input)?;
            Ok(Conditional { condition, adds: (!is_cfg).then_some(adds) })
        };
        attr.parse_args_with(parse).ok()
    }
}

/// Applies the answer for one condition. Returns whether the part stays.
fn settle(attrs: &mut Vec<Attribute>, condition: &str, holds: bool) -> bool {
    let mut stays = true;
    for attr in std::mem::take(attrs) {
        match Conditional::of(&attr).filter(|found| found.condition.to_string() == condition) {
            None => attrs.push(attr),
            Some(Conditional { adds: None, .. }) => stays &= holds,
            Some(Conditional { adds: Some(adds), .. }) if holds => {
                attrs.extend(adds.iter().map(|meta| -> Attribute { parse_quote!(#[#meta]) }));
            }
            Some(_) => {}
        }
    }
    stays
}

fn retain<T, P: Default>(list: &mut Punctuated<T, P>, mut keep: impl FnMut(&mut T) -> bool) {
    for mut part in std::mem::take(list) {
        if keep(&mut part) {
            list.push(part);
        }
    }
}

fn retain_parameters(signature: &mut Signature, visit: Visitor) {
    retain(&mut signature.inputs, |input| match input {
        FnArg::Typed(typed) => visit(&mut typed.attrs),
        FnArg::Receiver(receiver) => visit(&mut receiver.attrs),
    });
}

fn retain_fields(fields: &mut Fields, visit: Visitor) {
    match fields {
        Fields::Named(fields) => retain(&mut fields.named, |field| visit(&mut field.attrs)),
        Fields::Unnamed(fields) => retain(&mut fields.unnamed, |field| visit(&mut field.attrs)),
        Fields::Unit => {}
    }
}

impl HasParts for ItemFn {
    fn retain_parts(&mut self, visit: Visitor) {
        retain_parameters(&mut self.sig, visit);
    }
}

impl HasParts for ItemImpl {
    fn retain_parts(&mut self, visit: Visitor) {
        self.items.retain_mut(|item| {
            let ImplItem::Fn(method) = item else { return true };
            retain_parameters(&mut method.sig, visit);
            visit(&mut method.attrs)
        });
    }
}

impl HasParts for DeriveInput {
    fn retain_parts(&mut self, visit: Visitor) {
        match &mut self.data {
            Data::Struct(data) => retain_fields(&mut data.fields, visit),
            Data::Enum(data) => retain(&mut data.variants, |variant| {
                retain_fields(&mut variant.fields, visit);
                visit(&mut variant.attrs)
            }),
            Data::Union(_) => {}
        }
    }
}
