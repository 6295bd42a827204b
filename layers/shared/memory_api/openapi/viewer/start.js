// A signature differs for each request, and OAuth would need a page to come back to.
const canBeTyped = (name) => !/^(Signature|OAuth$)/.test(name);

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#viewer",
  deepLinking: true,
  showCommonExtensions: true,
  defaultModelsExpandDepth: 0,
  // Or it would send this address to a validator on another host.
  validatorUrl: null,
  plugins: [
    () => ({
      statePlugins: {
        auth: {
          wrapActions: {
            showDefinitions: (show) => (schemes) =>
              show(schemes && schemes.filter((scheme) => scheme.keySeq().every(canBeTyped))),
          },
        },
      },
    }),
  ],
  onComplete() {
    // The second prefix repeats the first, so it starts closed.
    document.querySelector('.opblock-tag[data-tag^="Under"][data-is-open="true"]')?.click();
  },
});
