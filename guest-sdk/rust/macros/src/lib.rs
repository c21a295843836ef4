//! The attributes of `sprag-guest`, which documents them.

use proc_macro::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, DeriveInput, Error, Expr, ExprArray, ExprLit, FnArg, ItemFn, Lit, LitStr, ReturnType, ext::IdentExt,
    parse::Parser, spanned::Spanned,
};

#[proc_macro_attribute]
pub fn activity(options: TokenStream, item: TokenStream) -> TokenStream {
    let activity = expand_activity(options, item.clone()).unwrap_or_else(Error::into_compile_error);
    item.into_iter().chain(TokenStream::from(activity)).collect()
}

#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(options as syn::parse::Nothing);
    let item = syn::parse_macro_input!(item as DeriveInput);
    quote! {
        #[derive(::sprag_guest::serde::Serialize, ::sprag_guest::serde::Deserialize)]
        #[derive(::sprag_guest::schemars::JsonSchema)]
        #[serde(crate = "::sprag_guest::serde")]
        #[schemars(crate = "::sprag_guest::schemars")]
        #item
    }
    .into()
}

/// Declares a type with the function's name, which Rust keeps apart from it, and makes that an `Activity`.
fn expand_activity(options: TokenStream, item: TokenStream) -> syn::Result<proc_macro2::TokenStream> {
    let ItemFn { attrs, vis, sig, .. } = syn::parse(item)?;
    let function = &sig.ident;
    let mut name = function.unraw().to_string().replace('_', "-");
    let mut faults = Vec::new();
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("name") {
            name = option.value()?.parse::<LitStr>()?.value();
        } else if option.path.is_ident("faults") {
            faults.extend(option.value()?.parse::<ExprArray>()?.elems);
        } else {
            return Err(option.error("expected `name = \"…\"` or `faults = [\"…\"]`"));
        }
        Ok(())
    });
    parser.parse(options)?;

    if let Some(asyncness) = sig.asyncness {
        return Err(Error::new(asyncness.span, "an activity cannot be `async`; it may block, as it runs on its own"));
    }
    if !sig.generics.params.is_empty() {
        return Err(Error::new(sig.generics.span(), "an activity cannot be generic"));
    }
    let (argument, input_schema) = match Vec::from_iter(&sig.inputs).as_slice() {
        [] => (quote!(), quote!(None)),
        [FnArg::Typed(input)] => {
            let ty = &input.ty;
            (
                quote_spanned!(ty.span()=> ::sprag_guest::internal::read::<#ty>(_input)?),
                quote_spanned!(ty.span()=> Some(::sprag_guest::internal::input_schema::<#ty>())),
            )
        }
        _ => {
            let message =
                "an activity takes one parameter, the step's `with`, or none; put these in a `#[data]` struct";
            return Err(Error::new(sig.inputs.span(), message));
        }
    };
    let output = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    };
    let returns = quote_spanned!(output.span()=> ::sprag_guest::internal::Returns::<#output>::NEW);
    let summary = summary(&attrs);

    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis enum #function {}

        const _: () = {
            #[allow(unused_imports)]
            use ::sprag_guest::internal::ReturnsValue as _;

            impl ::sprag_guest::internal::Activity for #function {
                const NAME: &'static str = #name;

                fn run(_input: &str) -> ::sprag_guest::Result<::std::string::String> {
                    #returns.write(#function(#argument))
                }

                fn describe() -> ::sprag_guest::Value {
                    ::sprag_guest::internal::describe(#summary, #input_schema, #returns.schema(), &[#(#faults),*])
                }
            }
        };
    })
}

/// The first paragraph of a doc comment, on one line.
fn summary(attributes: &[Attribute]) -> String {
    let comments = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let comments = comments.filter_map(|comment| match &comment.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    });
    let text = comments.collect::<Vec<_>>().join("\n");
    text.trim().lines().map(str::trim).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
