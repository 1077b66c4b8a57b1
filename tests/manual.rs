//! Compiles the code in the manual.
#![cfg(all(doctest, feature = "cli", feature = "http"))]

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(apps attributes conversations deployment events guide http limits migrating protocol schemas);
pages!(security shipping state testing tutorial);
#[cfg(feature = "client")]
pages!(client extending);
#[cfg(feature = "proxy")]
pages!(gateway);
#[cfg(feature = "openapi")]
pages!(openapi);
#[cfg(feature = "search")]
pages!(large);
#[cfg(feature = "skills")]
pages!(skills);
#[cfg(feature = "oauth")]
pages!(authorization);
#[cfg(feature = "login")]
pages!(login);
#[cfg(all(feature = "audit", feature = "metrics", feature = "proxy"))]
pages!(team);
