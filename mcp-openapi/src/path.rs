//! An operation's path, and the variables in it that stand for several segments.

use crate::fault::Fault;

pub(crate) struct Template {
    /// With nothing but a name between each pair of braces.
    pub text: String,
    pub variables: Vec<(String, Option<Segments>)>,
}

/// The form of a value whose slashes stay. `*` is one segment, and `**` is one or more.
#[derive(Clone)]
pub(crate) struct Segments(pub String);

impl Template {
    pub(crate) fn parse(path: &str) -> Result<Template, Fault> {
        let mut pieces = path.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut variables = Vec::new();
        for piece in pieces {
            let (written, rest) = piece.split_once('}').ok_or(Fault::UnclosedPath)?;
            let (name, segments) = variable(written);
            text += &format!("{{{name}}}{rest}");
            variables.push((name.to_owned(), segments));
        }
        Ok(Template { text, variables })
    }
}

/// Reads Google's `name=racks/*`, RFC 6570's `+name`, Amazon's `name+` and other routers' `*name`.
pub(crate) fn variable(written: &str) -> (&str, Option<Segments>) {
    match (written.split_once('='), written.trim_matches(['+', '*'])) {
        (Some((name, "*")), _) => (name, None),
        (Some((name, form)), _) => (name, Some(Segments(form.to_owned()))),
        (None, name) => (name, (name != written).then(|| Segments("**".to_owned()))),
    }
}

impl Segments {
    /// Any other value would lead to another operation's path.
    pub(crate) fn allow(&self, value: &str) -> bool {
        let (form, given) = (Vec::from_iter(self.0.split('/')), Vec::from_iter(value.split('/')));
        let fits = |(form, given): (&&str, &&str)| *form == "*" || form == given;
        let is_long_enough = given.len() >= form.len();
        given.iter().all(|segment| !["", "."].contains(segment))
            && match form.iter().position(|segment| *segment == "**") {
                None => form.len() == given.len() && form.iter().zip(&given).all(fits),
                Some(at) => {
                    is_long_enough
                        && form[..at].iter().zip(&given).all(fits)
                        && form[at + 1..].iter().rev().zip(given.iter().rev()).all(fits)
                }
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_allows_what_is_made_from_it_and_nothing_shorter() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..1000 {
            let mut form =
                Vec::from_iter((0..random.usize(1..5)).map(|_| ["a", "*"][random.usize(..2)]));
            form.insert(random.usize(..form.len()), ["**", "b"][random.usize(..2)]);
            let template = Template::parse(&format!("/v1/{{x={}}}:go", form.join("/"))).unwrap();
            assert_eq!(template.text, "/v1/{x}:go");
            let segments = template.variables[0].1.as_ref().unwrap();
            assert!(segments.allow(&form.join("/").replace("**", "p/q").replace('*', "r")));
            assert!(
                !segments.allow(&form[1..].join("/")) && !segments.allow(&(form.join("/") + "/"))
            );
        }
    }
}
