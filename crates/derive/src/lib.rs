//! The macros of the `campion` crate, which documents them.

use proc_macro::TokenStream;
use proc_macro2::TokenTree;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Data, DeriveInput, Error, Expr, parse_quote};

#[proc_macro_derive(Data)]
pub fn derive_data(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(data).unwrap_or_else(Error::into_compile_error).into()
}

fn data(mut item: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let Data::Struct(body) = &item.data else {
        let why = "only a struct can be `Data`: a message could hold bits that are no variant of this type; \
                   send an integer, or use the `serde` feature";
        return Err(Error::new_spanned(&item.ident, why));
    };
    item.generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!(::campion::Data)));
    let (name, (parameters, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    let (members, types) = (body.fields.members(), body.fields.iter().map(|field| &field.ty));
    Ok(quote! {
        unsafe impl #parameters ::campion::Data for #name #arguments #bounds {
            const SHAPE: ::campion::__private::Shape = ::campion::__private::Shape::fields::<Self>(&[
                #((::core::mem::offset_of!(Self, #members), &<#types as ::campion::Data>::SHAPE)),*
            ]);
        }
        ::campion::__buffers_of_one!([#parameters] #name #arguments, #bounds);
    })
}

#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    multi_rank_test(options, function).unwrap_or_else(Error::into_compile_error).into()
}

fn multi_rank_test(options: TokenStream, function: TokenStream) -> syn::Result<proc_macro2::TokenStream> {
    let (mut ranks, mut timeout): (Expr, Expr) = (parse_quote!(2), parse_quote!(60));
    let option = syn::meta::parser(|option| {
        let value = match option.path.get_ident() {
            Some(name) if name == "ranks" => &mut ranks,
            Some(name) if name == "timeout" => &mut timeout,
            _ => return Err(option.error("the options are `ranks = N` and `timeout = SECONDS`")),
        };
        *value = option.value()?.parse()?;
        Ok(())
    });
    option.parse(options)?;
    let split = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse()?));
    let (attributes, function): (_, proc_macro2::TokenStream) = split.parse(function)?;
    let is_fn = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "fn");
    let name = function.clone().into_iter().skip_while(|token| !is_fn(token)).nth(1);
    let name = name.ok_or_else(|| Error::new_spanned(&function, "expected `fn name(world: &Comm)`"))?;
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            ::campion::__private::test(concat!(module_path!(), "::", stringify!(#name)), #ranks, #timeout, #name)
        }
    })
}
