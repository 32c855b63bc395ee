// Starts Swagger UI. `validatorUrl: null` stops it from sending the schema's URL to validator.swagger.io.

const container = document.getElementById("reference");
SwaggerUIBundle({ domNode: container, url: container.dataset.schemaUrl, deepLinking: true, validatorUrl: null });
