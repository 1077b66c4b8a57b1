//! Each kind of content, from tools, resources and prompts.

use mcpfn::prelude::*;

fn pixel() -> Image {
    Image::new(include_bytes!("pixel.png"), "image/png")
}

/// Returns text.
#[tool]
fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[tool]
fn test_image_content() -> Image {
    pixel()
}

/// Returns a sound.
#[tool]
fn test_audio_content() -> Audio {
    Audio::new(include_bytes!("silence.wav"), "audio/wav")
}

/// Returns a resource.
#[tool]
fn test_embedded_resource() -> Content {
    Content::resource(
        "test://embedded-resource",
        "text/plain",
        "This is an embedded resource content.",
    )
}

/// Returns text, an image and a resource.
#[tool]
fn test_multiple_content_types() -> Vec<Content> {
    let data = json!({"test": "data", "value": 123}).to_string();
    vec![
        "Multiple content types test:".into(),
        pixel().into(),
        Content::resource("test://mixed-content-resource", "application/json", data),
    ]
}

/// Always fails.
#[tool]
fn test_error_handling() -> Result<()> {
    bail!("This tool intentionally returns an error for testing")
}

/// Repeats arguments that also travel in headers.
#[tool]
fn test_custom_headers(
    #[arg(header = "Region")] region: &str,
    #[arg(header = "Priority")] priority: Option<i32>,
) -> String {
    format!("{region}, at priority {priority:?}")
}

/// Some text.
#[resource("test://static-text", mime_type = "text/plain")]
fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// An image.
#[resource("test://static-binary", mime_type = "image/png")]
fn static_binary() -> Image {
    pixel()
}

/// Data about an id.
#[resource("test://template/{id}/data", mime_type = "application/json")]
fn template(id: &str) -> Value {
    json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")})
}

/// Something to subscribe to.
#[resource("test://watched-resource", mime_type = "text/plain")]
fn watched() -> &'static str {
    "Watched."
}

/// One message.
#[prompt]
fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// Repeats its arguments.
#[prompt]
fn test_prompt_with_arguments(
    /// First test argument
    #[arg(complete = words)]
    arg1: &str,
    /// Second test argument
    arg2: &str,
) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

fn words(typed: Completion) -> Vec<String> {
    typed.matching(["paris", "park", "party", "test"])
}

/// Embeds a resource.
#[prompt(rename_all = "camelCase")]
fn test_prompt_with_embedded_resource(resource_uri: &str) -> Vec<Content> {
    vec![
        Content::resource(resource_uri, "text/plain", "Embedded resource content for testing."),
        "Please process the embedded resource above.".into(),
    ]
}

/// Shows an image.
#[prompt]
fn test_prompt_with_image() -> Vec<Content> {
    vec![pixel().into(), "Please analyze the image above.".into()]
}
