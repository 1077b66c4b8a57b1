use mcpfn::prelude::*;

#[tool]
fn opaque() -> impl Iterator<Item = u8> {
    0..3
}

#[tool]
fn boxed() -> Result<Box<dyn Iterator<Item = u8> + Send>> {
    Ok(Box::new(0..3))
}

#[tool]
async fn stream() -> futures_core::stream::BoxStream<'static, u8> {
    todo!()
}

fn main() {}
