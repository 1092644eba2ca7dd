// Without validatorUrl, Swagger UI would send the address of this service to its makers' validator.
SwaggerUIBundle({ url: new URL("openapi.json", location).href, dom_id: "#swagger-ui", validatorUrl: null });
