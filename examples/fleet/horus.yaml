# yaml-language-server: $schema=../../schema/manifest.schema.json

settings:
  protect:
    users: ["*@suaempresa.com.br"]

policies:
  - name: Representatives see only their own sales
    who: { groups: [Representantes] }
    table: Vendas
    require: { filter_on: [REPRESENTANTE], export: false }

  - name: Only the customer's own people
    require: { login: ["*@${email_domain}"] }
