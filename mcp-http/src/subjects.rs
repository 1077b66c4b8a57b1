//! Keeps the callers of joined `Auth`s apart, whatever order they were joined in.

use crate::auth::Auth;
use crate::setup_error::SetupError;

/// Two ways of checking one issuer's tokens have the same users.
fn have_same_users(a: &Auth, b: &Auth) -> bool {
    a.issuer.is_some() && a.issuer == b.issuer
}

/// Fails if a caller of one `Auth` could be taken for a caller of another.
pub(crate) fn check(auth: &Auth) -> Result<(), SetupError> {
    let all = auth.clone().flattened();
    if all.len() > 1 && all.iter().any(Auth::is_none) {
        return Err(SetupError::NoneJoined);
    }
    for (index, a) in all.iter().enumerate() {
        for b in &all[..index] {
            let (first, second) = (&a.subject_prefix, &b.subject_prefix);
            if first == second && have_same_users(a, b) {
                continue;
            } else if first.is_empty() && second.is_empty() {
                return Err(advice(&all));
            }
            let (shorter, longer) =
                if first.len() < second.len() { (first, second) } else { (second, first) };
            if !shorter.is_empty() && longer.starts_with(shorter) {
                return Err(SetupError::PrefixesOverlap {
                    longer: longer.clone(),
                    shorter: shorter.clone(),
                });
            }
        }
    }
    Ok(())
}

/// It names the prefixes that data stored without any was kept under.
fn advice(all: &[Auth]) -> SetupError {
    let mut without_issuer = 0;
    let mut calls = Vec::new();
    for (position, auth) in (1..).zip(all).skip(1) {
        without_issuer += usize::from(auth.issuer.is_none());
        let prefix = match &auth.issuer {
            Some(_) if have_same_users(auth, &all[0]) => continue,
            Some(issuer) => format!("{issuer}#"),
            None if without_issuer == 1 => "own#".to_owned(),
            None => format!("own{without_issuer}#"),
        };
        calls.push(format!("`.subject_prefix({prefix:?})` on number {position}"));
    }
    SetupError::PrefixesNeeded { calls: calls.join(", and ") }
}
